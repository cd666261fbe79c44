"""What a library alone needs for a job of ours. Usage: references.py JOB ROOT CORES [QUERY]"""

import json
import sys
from pathlib import Path

_FLOOR_SAMPLE = 1500

_BY_HAND = """
SELECT p.XPROV, v.TIPO, h.AGUA, count(*)
FROM read_parquet($persona, hive_partitioning = false) p
JOIN read_parquet($hogar, hive_partitioning = false) h
    ON {}
JOIN read_parquet($vivienda, hive_partitioning = false) v
    ON {}
GROUP BY ALL ORDER BY ALL
"""
# The docs join on the keys. Someone who knows the sequences can do it faster.
_JOINS = {
    "keys": ("h.hogar_key = p.hogar_key", "v.vivienda_key = h.vivienda_key"),
    "sequences": (
        "h.XRADIO = p.XRADIO AND h.XHID = p.XHID",
        "v.XRADIO = h.XRADIO AND v.XVID = h.XVID",
    ),
}


def floor(folders, cores):
    """CPU seconds to write a run's tables to memory with pyarrow's defaults, and hash them.

    A large run is sampled evenly, and the time scaled by the number of partitions.
    """
    import hashlib
    import time

    import pyarrow as pa
    import pyarrow.parquet as pq

    sample = folders[:: max(1, len(folders) // _FLOOR_SAMPLE)]
    seconds = 0
    for path in (path for folder in sample for path in folder.glob("*.parquet")):
        table = pq.ParquetFile(path).read()
        started = time.thread_time()
        sink = pa.BufferOutputStream()
        pq.write_table(table, sink)
        hashlib.sha256(sink.getvalue()).digest()
        seconds += time.thread_time() - started
    return seconds * len(folders) / len(sample)


def sql(folders, cores, query):
    """A query of `rxdb sql`, on views of the Parquet files and with all the memory there is."""
    import duckdb

    connection = duckdb.connect(config={"threads": cores})
    for name in (name for name in ("PERSONA", "HOGAR", "VIVIENDA") if name in query):
        files = [f"{folder}/{name.lower()}.parquet" for folder in folders]
        connection.read_parquet(files, hive_partitioning=False).create_view(name)
    return connection.execute(query).fetchall()


def by_hand(folders, cores, join):
    """The table across three entities, as a user of DuckDB would write it."""
    import duckdb

    entities = ("persona", "hogar", "vivienda")
    files = {name: [f"{folder}/{name}.parquet" for folder in folders] for name in entities}
    return (
        duckdb.connect(config={"threads": cores})
        .execute(_BY_HAND.format(*_JOINS[join]), files)
        .fetchall()
    )


if __name__ == "__main__":
    job, root, cores, *query = sys.argv[1:]
    listed = json.loads(Path(root, "run-manifest.json").read_bytes())["partitions"]
    folders = [Path(root, partition["folder"]) for partition in listed]
    print({"floor": floor, "by-hand": by_hand, "sql": sql}[job](folders, int(cores), *query))
