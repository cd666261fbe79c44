"""Check a slice or a run against its evidence, its source or another run."""
