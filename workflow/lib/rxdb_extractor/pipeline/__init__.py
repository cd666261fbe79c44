"""Many slices under one output root: planning, jobs, checkpoints and the run manifest."""
