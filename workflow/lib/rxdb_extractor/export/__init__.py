"""Write a finished run as Parquet, CSV, Stata or SPSS files."""
