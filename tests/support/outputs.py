"""Look at what the product wrote, without its own readers."""

import hashlib
import json

import pyarrow as pa
import pyarrow.parquet as pq


def load(path):
    return json.loads(path.read_text(encoding="utf-8"))


def read_file(path):
    with pq.ParquetFile(path) as file:
        return file.read()


def read_entity(root, entity):
    """An entity's rows in all the partitions that the run manifest lists."""
    folders = [entry["folder"] for entry in load(root / "run-manifest.json")["partitions"]]
    return pa.concat_tables(
        read_file(root / name / f"{entity.lower()}.parquet") for name in folders
    )


def slice_hashes(root):
    """The hash of each file in a partition's folder, by its path below the root."""
    return {
        path.relative_to(root).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest()
        for path in root.glob("*=*/*")
    }


def slice_stamps(root):
    """By partition folder, something that changes whenever it is extracted again."""
    return {
        path.parent.name: (path.stat().st_ino, path.stat().st_ctime_ns)
        for path in root.glob("*=*/dataset-manifest.json")
    }


def extracted_since(root, stamps):
    return sorted(name for name, stamp in slice_stamps(root).items() if stamps.get(name) != stamp)


def contents(root):
    """Every file and folder below the root, hidden ones too, with each file's bytes."""
    return {path: path.is_file() and path.read_bytes() for path in root.rglob("*")}
