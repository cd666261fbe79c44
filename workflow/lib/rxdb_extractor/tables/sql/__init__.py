"""SQL over a run or a database, through DuckDB."""
