# Applied to every run from this folder, also beside another profile.

# Content decides what reruns, so Snakemake's own records play no part.
rerun-triggers: mtime
ignore-incomplete: true

# The workflow locks its output root in a way that ends with the process.
nolock: true

# One failing partition does not stop the others.
keep-going: true

# Longest job first, with no solver to start.
scheduler: greedy
