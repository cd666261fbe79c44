"""Write the report."""

from pathlib import Path

import jinja2

from rxdb_extractor.report.content import gather_content
from rxdb_extractor.stored.run import open_stored_run
from rxdb_extractor.support.bundle import BUNDLE
from rxdb_extractor.support.documents import read_json
from rxdb_extractor.support.errors import RxdbError


def write_report(root: Path, quality_path: Path, page: Path) -> None:
    run, quality = open_stored_run(root), read_json(quality_path)
    if quality.get("fingerprint") != run.manifest.fingerprint:
        raise RxdbError(f"{quality_path} describes other data. Remove it, and run again.")
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(BUNDLE / "workflow" / "report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["grouped"] = "{:,}".format
    page.write_bytes(
        templates.get_template("page.html").render(gather_content(run, quality)).encode()
    )
