"""The stand-in as a protocol-1 bridge. Like the R bridge, it tells no parents or code variables."""

import json
import subprocess
import sys
import time

import behaviour
import psutil
from interpreter import CompileError

from rxdb_extractor.support.errors import RxdbError


def capabilities(_request):
    names = ("selection", "number", "inherited_define", "freq")
    return {
        "redengine_version": behaviour.VERSION,
        "redatamx_version": "stand-in",
        "cmpcode": behaviour.HAS_CMPCODE,
        "table_view": False,
    } | {name: name != behaviour.OPTIONS.get("lacks") for name in names}


def inspect(request):
    entities = [
        {
            "name": entity.name,
            "alias": None,
            "parent": entity.parent if behaviour.OPTIONS.get("parents") else None,
            "selectable": entity.selectable,
            "variables": [
                {"name": v.name, "alias": v.alias or None, "label": v.label, "type_name": v.kind}
                for v in entity.variables
            ],
        }
        for entity in behaviour.entities(request["database"])
    ]
    return {"entities": entities, "metadata": {"path": request["database"], "kind": "stand-in"}}


def execute_record_plan(request):
    plan = request["plan"]
    fields = plan["dimension_fields"]
    masks = [f"mask of {field}" for field in fields]
    try:
        labels, table = behaviour.run(request["database"], plan["spc"])
    except CompileError as error:
        # The R wrapper prints the engine's message, and gives the bridge no table.
        print(f"E1001: line {error.line}:1 {error}", file=sys.stderr, flush=True)
        if not behaviour.OPTIONS.get("no_output"):
            raise RxdbError("the program gave no table") from None
        labels, table = [{} for _ in fields], []
    assert len(labels) == len(fields)
    assert plan["own_id"] in fields
    names = [name for pair in zip(fields, masks, strict=True) for name in pair] + ["n"]
    rows = [dict(zip(names, sum(key, ()) + (count,), strict=True)) for key, count in table]  # noqa: RUF005
    result = {
        "rows": rows,
        "mask_fields": dict(zip(fields, masks, strict=True)),
        "count_field": "n",
    }
    if behaviour.OPTIONS.get("labels"):
        result["label_fields"] = {field: f"label of {field}" for field in fields}
        for row, (key, _) in zip(rows, table, strict=True):
            row.update(
                zip(result["label_fields"].values(), map(dict.get, labels, key), strict=True)
            )
    return result


def reply_to(line):
    request = json.loads(line)
    assert request["protocol_version"] == "1"
    action = {f.__name__: f for f in (capabilities, inspect, execute_record_plan)}[
        request["action"]
    ]
    try:
        reply = {"protocol_version": "1", "ok": True, "result": action(request)}
    except RxdbError as error:
        reply = {"protocol_version": "1", "ok": False, "error": str(error)}
    return misbehave(behaviour.fault_for(request.get("plan", {}).get("spc", "")), reply)


def misbehave(fault, reply):
    if fault in ("crash", "hang", "exit"):
        print(f"the stand-in is about to {fault}", file=sys.stderr, flush=True)
    match fault:
        case "crash":
            psutil.Process().kill()
        case "exit":
            sys.exit(3)
        case "hang":
            with subprocess.Popen(
                [sys.executable, "-c", "import time; time.sleep(600)"]
            ) as sleeper:
                behaviour.note(pid=sleeper.pid, hanging=True)
        case "orphan":
            sleeper = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
            behaviour.note(pid=sleeper.pid, hanging=True)
            time.sleep(2)
            psutil.Process().kill()
        case "warning":
            reply = {"protocol_version": "1", "ok": False, "error": "warning: the stand-in doubts"}
        case "garbled":
            return json.dumps(reply)[:-20]
        case "chatter":
            return f"Loading the stand-in {json.dumps(reply)}"
        case "shapeless":
            del reply["result"]["mask_fields"]
        case "protocol":
            reply["protocol_version"] = "2"
    return json.dumps(reply)


if __name__ == "__main__":
    behaviour.note()
    for message in sys.stdin if "--serve" in sys.argv else [sys.stdin.read()]:
        print(reply_to(message), flush=True)
