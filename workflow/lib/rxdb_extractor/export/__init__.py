"""Write a run or a database as Parquet, CSV, Stata, SPSS or DDI, with a codebook and manifest."""
