"""Write the files that lie beside the partitions, and keep the root's list of them."""

import os
from pathlib import Path

from msgspec.structs import replace

from rxdb_extractor.pipeline.job import check_run_goes_on
from rxdb_extractor.stored import layout
from rxdb_extractor.stored.ours import remove_unchanged
from rxdb_extractor.stored.owner import Owner, write_owner
from rxdb_extractor.support.documents import file_hash
from rxdb_extractor.support.records import read_record


class RootFiles:
    """`hashes` has the files of this run. `commit` takes one that was written at `staged`."""

    def __init__(self, root: Path, staging: Path) -> None:
        self._root = root
        self._owner = read_record(root / layout.OWNER, Owner)
        self._earlier = self._owner.files or {}
        self.staged = staging / "staged"
        self.hashes: dict[str, str] = {}

    def commit(self, name: str) -> None:
        self.hashes[name] = file_hash(self.staged)
        check_run_goes_on(self.staged.parent)
        # Listed first, so that a killed job leaves no file that would seem to be the user's.
        owner = replace(self._owner, files=self._earlier | self.hashes)
        write_owner(self._root, owner, self.staged.parent)
        (self._root / name).parent.mkdir(parents=True, exist_ok=True)
        os.replace(self.staged, self._root / name)

    def write(self, name: str, content: bytes) -> None:
        self.staged.write_bytes(content)
        self.commit(name)

    def remove_earlier(self) -> None:
        """Remove what an earlier run wrote and this one has not, such as its controls."""
        earlier, self._earlier = self._earlier, {}
        remove_unchanged(self._root, {n: h for n, h in earlier.items() if n not in self.hashes})
