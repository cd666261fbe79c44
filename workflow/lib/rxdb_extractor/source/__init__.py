"""Sources describe a database, list its areas and read their records."""
