"""What a profile needs of the engine, checked before any query."""

import json

from rxdb_extractor.model.dictionary import Dictionary
from rxdb_extractor.model.tables import Contract, Table
from rxdb_extractor.source.engine.spc import why_unaddressable
from rxdb_extractor.support.documents import Document
from rxdb_extractor.support.errors import RxdbError

REQUIRED = ("selection", "number", "inherited_define", "freq")
OPTIONAL = ("cmpcode", "table_view")
_VERSIONS = ("redengine_version", "redatamx_version")


def read_capabilities(reply: Document) -> Document:
    """Only the known keys, as they enter each slice."""
    flags = {name: reply.get(name) is True for name in (*REQUIRED, *OPTIONAL)}
    return {name: reply.get(name) for name in _VERSIONS} | flags


def unreachable(dictionary: Dictionary, entity: str) -> list[str]:
    return [
        f"{entity}.{v.name}" for v in dictionary.entity(entity).variables if why_unaddressable(v)
    ]


def check_contract(contract: Contract, capabilities: Document) -> None:
    if lacking := [name for name in REQUIRED if not capabilities[name]]:
        raise RxdbError(
            f"the engine lacks the capabilities {', '.join(lacking)}, which every extraction "
            "needs. Use a newer engine or bridge."
        )
    if not capabilities["cmpcode"] and contract.selection_entity != contract.identity_scope:
        raise RxdbError(
            f"selection_entity: without the capability cmpcode, the engine cannot tell one "
            f"{contract.identity_scope} from another within a {contract.selection_entity}. "
            f"Select by {contract.identity_scope}, or use RedEngine 1.2 or later."
        )
    if refusals := list(filter(None, map(refusal, contract.tables))):
        raise RxdbError(" ".join(refusals))
    for spec in contract.profile["entities"]:
        for name, codes in spec.get("missing_codes", {}).items():
            if None in codes.values():
                raise RxdbError(
                    f"missing_codes: the engine withholds the codes that {name} declares, so "
                    "null cannot bring them back. Remove the null."
                )


def refusal(table: Table) -> str | None:
    reasons = {
        f"{table.entity}.{column.variable.name}": reason
        for column in table.stored
        if (reason := why_unaddressable(column.variable))
    }
    if not reasons:
        return None
    described = ", ".join(f"{name} ({reason})" for name, reason in reasons.items())
    blocked = json.dumps([*table.blocked_variables, *reasons], ensure_ascii=False)
    section = "entities" if table.sequences else "areas"
    return (
        f"The engine cannot address {described}. In the profile's `{section}` entry for "
        f'{table.entity}, put the line: "blocked_variables": {blocked}'
    )
