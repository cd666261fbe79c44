"""Evidence about a finished run, beyond what its slices' reports prove."""
