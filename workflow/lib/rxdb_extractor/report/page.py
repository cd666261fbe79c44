"""Write the report."""

from pathlib import Path

import jinja2

from rxdb_extractor.report.content import gather_content
from rxdb_extractor.stored.run import open_stored_run
from rxdb_extractor.support.bundle import BUNDLE
from rxdb_extractor.support.documents import read_json


def write_report(root: Path, quality_path: Path, page: Path) -> None:
    run, quality = open_stored_run(root), read_json(quality_path)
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
