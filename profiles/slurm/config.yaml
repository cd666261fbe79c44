# snakemake --profile profiles/slurm --config database=...
# Each job asks for the memory and time that the size of its work calls for.
executor: slurm
jobs: 32

# For hashing the source and verifying partitions, where Snakemake itself runs.
local-cores: 2

# Raise to 4 if your nodes have the cores: the run manifest, quality and exports can use them.
max-threads: 2

# Shared file systems are slow to show new files.
latency-wait: 60

# Needs no accounting database. A job that squeue has forgotten is judged by its output.
slurm-status-command: squeue

# Uncomment if your cluster has no defaults for these.
# default-resources:
#   slurm_account: my-account
#   slurm_partition: my-partition
