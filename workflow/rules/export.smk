# Targets that convert a finished run.
