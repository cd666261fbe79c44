"""The one way to read records: from a run or a database, with ancestors' columns and conditions."""
