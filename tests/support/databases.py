"""Build small synthetic databases by hand, with none of the product's code."""

import itertools
import struct
from dataclasses import dataclass, field
from xml.sax.saxutils import escape


@dataclass
class Var:
    """`values` are as stored. `labels` maps a code to its label."""

    name: str
    values: list
    storage: str = "PCK"
    size: int = 8
    kind: str = "INTEGER"
    ranges: tuple = ()
    not_applicable: object = None
    missing: object = None
    decimals: int = 0
    label: str = ""
    alias: str = ""
    labels: dict = field(default_factory=dict)
    path: str = ""
    documentation: str = ""


@dataclass
class Ent:
    """`per_parent` is each parent's number of rows. `code` names a selectable entity's variable."""

    name: str
    per_parent: list
    variables: list = field(default_factory=list)
    children: list = field(default_factory=list)
    code: str = ""
    weight: str = ""
    label: str = ""
    threshold: int = 0


def text(name, values, size=None, **details):
    return Var(name, values, "CHR", size or max(map(len, values)), "STRING", **details)


def areas(name, per_parent, codes, *children):
    return Ent(name, per_parent, [text(f"ID{name}", codes)], list(children), code=f"ID{name}")


def town(*variables, rows=None):
    """One area, TOWN 01, whose ITEM records have these variables."""
    items = Ent("ITEM", [len(variables[0].values) if rows is None else rows], list(variables))
    return areas("TOWN", [1], ["01"], items)


def encode(variable, encoding="cp1252"):
    values, size = variable.values, variable.size
    if variable.storage == "CHR":
        return b"".join(str(value).encode(encoding).ljust(size) for value in values)
    if variable.storage == "DBL":
        return struct.pack(f"<{len(values)}d", *values)
    if variable.storage in ("INT", "LNG"):
        width = 2 if variable.storage == "INT" else 4
        return b"".join(value.to_bytes(width, "little", signed=value < 0) for value in values)
    bits = "".join(format(value, f"0{size}b") for value in values)
    words = (bits[start : start + 32].ljust(32, "0") for start in range(0, len(bits), 32))
    order = "little" if variable.storage == "PCK" else "big"
    return b"".join(int(word, 2).to_bytes(4, order) for word in words)


def build(path, *top, encoding="cp1252"):
    """Write the entities under a root named ROOT, as the .dic or .dicx that `path` names."""
    root = Ent("ROOT", [], children=list(top))
    path.parent.mkdir(parents=True, exist_ok=True)
    _write_data(path.parent, root, encoding)
    if path.suffix.lower() == ".dic":
        header = bytes([2, 5, 0, 0]) + b"DATASET PCK 'stale' SIZE 1".ljust(1029)
        header += _str("synthetic") + bytes(16) + _str("C:\\") + _str("")
        path.write_bytes(header + _dic_entity(root, None, encoding) + _str(""))
    else:
        xml = f"<redDictionary_XML><general/>{_xml_entity(root, 'root')}</redDictionary_XML>"
        path.write_text(f'<?xml version="1.0" encoding="UTF-8"?>{xml}', encoding="utf-8")
    return path


def _file(entity, variable=None):
    """Such as item.ptr, or item_age.rbf for ITEM.AGE."""
    if variable:
        return f"{entity.name}_{variable.name}.rbf".lower()
    is_windows_device = entity.name in ("CON", "AUX")
    return f"{entity.name}{'_' * is_windows_device}.ptr".lower()


def _declared(entity, variable=None):
    return (variable and variable.path) or f".\\{_file(entity, variable)}"


def _write_data(folder, entity, encoding):
    offsets = [0, *itertools.accumulate(entity.per_parent)]
    (folder / _file(entity)).write_bytes(struct.pack(f"<{len(offsets)}I", *offsets))
    for variable in entity.variables:
        (folder / _file(entity, variable)).write_bytes(encode(variable, encoding))
    for child in entity.children:
        _write_data(folder, child, encoding)


def _tags(**values):
    return "".join(
        f"<{tag}>{escape(str(value))}</{tag}>"
        for tag, value in values.items()
        if value not in (None, "")
    )


def _xml_entity(entity, tag="entity"):
    xml = _tags(
        name=entity.name,
        label=entity.label,
        filename=_declared(entity),
        selectable=entity.code and "true",
        refCode=entity.code,
        weightVar=entity.weight,
    )
    xml += "".join(_xml_variable(entity, variable) for variable in entity.variables)
    return f"<{tag}>{xml}{''.join(map(_xml_entity, entity.children))}</{tag}>"


def _xml_variable(entity, v):
    kind = None if v.kind == "INTEGER" else v.kind
    xml = _tags(name=v.name, alias=v.alias, label=v.label, varType=kind, decimals=v.decimals)
    xml += _tags(documentation=v.documentation)
    xml += "".join(f"<range>{_tags(rangeMin=a, rangeMax=b)}</range>" for a, b in v.ranges)
    xml += _tags(notappl=v.not_applicable, missing=v.missing, filename=_declared(entity, v))
    labels = "".join(
        f"<valueLabelElement>{_tags(value=code, label=label)}</valueLabelElement>"
        for code, label in v.labels.items()
    )
    storage = _tags(datasetType=v.storage, datasetSize=v.size)
    return (
        f"<variable>{xml}<valueLabels>{labels}</valueLabels>"
        f"<varDicChoice>{storage}</varDicChoice></variable>"
    )


def _str(value, encoding="cp1252"):
    data = value.encode(encoding)
    if len(data) >= 0xFFFF:
        return struct.pack("<HI", 0xFFFF, len(data)) + data
    return struct.pack("<H", len(data)) + data


def _dic_entity(entity, parent, encoding):
    def strs(*values):
        return b"".join(_str(value, encoding) for value in values)

    data = strs(entity.name, *([entity.name, parent] if parent else [""]))
    data += strs(entity.label, _declared(entity)) + bytes(2) + strs(entity.code, "", "") + bytes(5)
    data += struct.pack("<3H", len(entity.variables), 0, bool(entity.code)) + bytes(16)
    data += strs(entity.weight, "") + struct.pack("<2H", bool(entity.threshold), entity.threshold)
    for v in entity.variables:
        options = {
            "MISSING": v.missing,
            "NOTAPPLICABLE": v.not_applicable,
            "DECIMALS": v.decimals or None,
            "ALIAS": v.alias or None,
        }
        data += strs(
            v.name,
            f"DATASET {v.storage} '{_declared(entity, v)}' SIZE {v.size}",
            "",
            "".join(f"{low} TO {high}" for low, high in v.ranges),
            v.kind,
            "".join(f"{code} {label}\t" for code, label in v.labels.items()),
            v.label,
            " ".join(f"{key} {value}" for key, value in options.items() if value is not None),
        )
        data += bytes(2) + strs(v.documentation) + bytes(18)
    children = b"".join(_dic_entity(child, entity.name, encoding) for child in entity.children)
    return data + children + strs("")
