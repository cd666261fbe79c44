"""Read a run or a database as tables, with ancestors' variables and labels."""
