"""One area as Parquet files, with a manifest and a validation report."""
