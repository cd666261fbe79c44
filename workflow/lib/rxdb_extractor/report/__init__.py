"""One HTML page about a finished run, which holds aggregates only."""
