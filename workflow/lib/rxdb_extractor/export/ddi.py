"""DDI Codebook 2.5: the study, its tables and their variables, as data archives ask for them."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from rxdb_extractor import __version__
from rxdb_extractor.export.codebook import MASK_LABELS, label_of, role_of, weight_of
from rxdb_extractor.export.request import Request
from rxdb_extractor.model.dictionary import json_number
from rxdb_extractor.model.meanings import Value
from rxdb_extractor.model.study import Study
from rxdb_extractor.query.columns import STATE_LABELS, Column
from rxdb_extractor.query.scan import Query
from rxdb_extractor.support.file_names import file_stem

_ROOT_ATTRIBUTES = {
    "xmlns": "ddi:codebook:2_5",
    "xmlns:xsi": "http://www.w3.org/2001/XMLSchema-instance",
    "xsi:schemaLocation": "ddi:codebook:2_5 "
    "http://www.ddialliance.org/Specification/DDI-Codebook/2.5/XMLSchema/codebook.xsd",
    "version": "2.5",
}
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_MISSING_DATA = (
    "Missing codes are given as the database has them, and as SPSS files keep them. In Stata "
    "files, not applicable is .a, missing is .b, and the codes for no answer are .c onward. In "
    "Parquet and CSV, not applicable and missing are null, and a variable's mask tells which."
)


def write_ddi(queries: Sequence[Query], request: Request, study: Study, path: Path) -> list[int]:
    """Gives the rows of each table."""
    rows = [query.count() for query in queries]
    store = queries[0].store
    title = study.title or store.contract.dictionary.label or store.contract.dictionary.file_name
    software = _tag("software", "rxdb-extractor", version=__version__)
    hashes = f"Source hash: {store.source_hash}."
    hashes += f" Fingerprint: {store.fingerprint}." if store.fingerprint else ""
    root = _tag(
        "codeBook",
        _tag(
            "docDscr",
            _tag("citation", _tag("titlStmt", _tag("titl", title)), _tag("prodStmt", software)),
            _tag("notes", study.software_url and f"Software: {study.software_url}"),
            _tag("notes", hashes),
        ),
        _study(queries, request, study, title),
        *(
            _file(q, f"F{n}", count)
            for n, (q, count) in enumerate(zip(queries, rows, strict=True), 1)
        ),
        _tag("dataDscr", *(v for n, q in enumerate(queries, 1) for v in _variables(q, f"F{n}"))),
        **_ROOT_ATTRIBUTES,
    )
    assert root is not None
    ElementTree.indent(root)
    path.write_bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True) + b"\n")
    return rows


def _tag(tag: str, /, *content: Element | str | None, **attributes: str) -> Element | None:
    """An element with text or children. One that would say nothing is None, and is left out."""
    element = Element(tag, {key: value for key, value in attributes.items() if value})
    element.extend(part for part in content if isinstance(part, Element))
    element.text = _NOT_IN_XML.sub(" ", "".join(p for p in content if isinstance(p, str))) or None
    return element if element.text or element.attrib or len(element) else None


def _study(queries: Sequence[Query], request: Request, study: Study, title: str) -> Element | None:
    areas = ", ".join(request.areas or ())
    year = study.year if re.fullmatch("[0-9]{4}", study.year) else ""
    units = ", ".join(
        dict.fromkeys(q.sample.unit.entity for q in queries if q.sample and q.sample.unit)
    )
    sample = (
        f"A systematic sample of {request.sample} of the records of {units}, with all that lies "
        f"below them, drawn with the seed {request.seed or 0} in each "
        f"{queries[0].store.contract.identity_scope}."
    )
    return _tag(
        "stdyDscr",
        _tag(
            "citation",
            _tag("titlStmt", _tag("titl", title)),
            _tag("rspStmt", _tag("AuthEnty", study.producer)),
            _tag("prodStmt", _tag("producer", study.producer)),
        ),
        _tag(
            "stdyInfo",
            _tag(
                "sumDscr",
                _tag("timePrd", study.year, date=year),
                _tag("nation", study.country),
                _tag("geogCover", areas and f"The areas {areas}"),
                *(_tag("anlyUnit", query.table.entity) for query in queries),
                _tag("universe", study.universe),
            ),
            _tag("notes", request.where and f"Only the records that meet: {request.where}"),
            _tag("notes", None if queries[0].store.complete else "Only a part of the database."),
        ),
        _tag("method", _tag("dataColl", _tag("sampProc", units and sample))),
        _tag("dataAccs", _tag("useStmt", _tag("conditions", study.access_terms))),
    )


def _file(query: Query, file_id: str, rows: int) -> Element | None:
    entity = query.store.catalog.entity(query.table)
    return _tag(
        "fileDscr",
        _tag(
            "fileTxt",
            _tag("fileName", file_stem(entity.name)),
            _tag("fileCont", entity.label or entity.name),
            _tag("dimensns", _tag("caseQnty", str(rows)), _tag("varQnty", str(len(query.columns)))),
            _tag("dataMsng", _MISSING_DATA),
        ),
        _tag("notes", entity.documentation),
        ID=file_id,
    )


def _variables(query: Query, file_id: str) -> list[Element | None]:
    ids: dict[Column | None, str] = {}
    for number, column in enumerate(query.columns.values(), 1):
        ids.setdefault(column, f"{file_id}V{number}")
    weight = weight_of(query)
    return [
        _tag(
            "var",
            *_about(column),
            ID=f"{file_id}V{number}",
            name=name,
            files=file_id,
            intrvl="contin" if column.is_quantity else "discrete",
            dcml=str(column.stored.variable.decimals or "") if column.stored else "",
            **({"wgt": "wgt"} if column == weight else {"wgt-var": ids.get(weight, "")}),
        )
        for number, (name, column) in enumerate(query.columns.items(), 1)
    ]


def _about(column: Column) -> list[Element | None]:
    variable = column.stored and column.stored.variable
    missing = _missing_codes(column)
    labels: Mapping[Value, str] = column.labels
    if role_of(column) == "mask":
        labels = dict(MASK_LABELS.items())
    categories = {**labels, **{code: label for code, (_, label) in missing.items()}}
    ranges = variable.ranges if variable and not column.is_text else ()
    return [
        _tag("labl", label_of(column)),
        _tag("valrng", *(_tag("range", min=f"{low:f}", max=f"{high:f}") for low, high in ranges)),
        _tag("invalrng", *(_tag("item", VALUE=_code(code)) for code in missing)),
        _tag("txt", variable.documentation if variable else None),
        *(
            _tag(
                "catgry",
                _tag("catValu", _code(code)),
                _tag("labl", label),
                **({"missing": "Y", "missType": missing[code][0]} if code in missing else {}),
            )
            for code, label in categories.items()
        ),
        _tag("varFormat", type="character" if column.is_text else "numeric", schema="other"),
    ]


def _missing_codes(column: Column) -> dict[Value, tuple[str, str]]:
    """The kind and the label of each."""
    states = column.stored.states.codes_by_mask if column.stored else {}
    codes: dict[Value, tuple[str, str]] = {
        json_number(code) or 0: (STATE_LABELS[state].lower(), column.state_labels[state])
        for state, code in states.items()
    }
    for code in column.no_answer_codes:
        codes[code] = "no answer", column.labels.get(code) or "No answer"
    return codes


def _code(code: Value) -> str:
    return code if isinstance(code, str) else repr(code).removesuffix(".0")
