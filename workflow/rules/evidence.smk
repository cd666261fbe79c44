# Targets that describe a finished run.
