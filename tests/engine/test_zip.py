"""A stand-in .rxdb, received in a ZIP."""

import shutil

from support.commands import rxdb
from support.outputs import load


def test_a_zip_gives_the_slice_of_the_unpacked_database(extract, sealed, profile, ways, tmp_path):
    extract()
    archive = shutil.make_archive(tmp_path / "census", "zip", sealed.parent)
    arguments = ("--profile", profile, "--selection-code", "061471101", "--output", "zipped")
    rxdb(*ways["persistent"], "extract", archive, *arguments, cwd=tmp_path)
    manifests = [load(tmp_path / name / "dataset-manifest.json") for name in ("slice", "zipped")]
    assert manifests[0] == manifests[1]
