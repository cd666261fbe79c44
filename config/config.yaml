# Fill in what you need, or pass it as `--config key=value`. An empty key takes its default.
# README.md in this folder explains each one. Put codes and hashes in quotes.

database:
output_root:
unpack_root:
profile:
selection_entity:
partitions:
limit:
shard_size:
resume:
source_hash:
controls:
encoding:
skip_unreadable:

# For .rxdb databases.
batch_width:
engine_library:
bridge:
persistent_bridge:
bridge_timeout:

study:
export:
