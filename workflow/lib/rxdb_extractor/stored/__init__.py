"""A finished run on disk: its layout, checkpoints and codebook."""
