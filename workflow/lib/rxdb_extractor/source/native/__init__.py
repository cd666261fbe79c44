"""Classic databases: a .dic or .dicx dictionary with its .ptr and .rbf files."""
