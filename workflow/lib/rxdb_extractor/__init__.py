"""Turn REDATAM census databases into validated, partitioned Parquet."""

__version__ = "0.1.0"
