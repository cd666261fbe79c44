"""The process that loads the vendor's library, and answers a line with a line.

Run as `python -m <this module> LIBRARY ENCODING`.
"""

import ctypes
import json
import os
import re
import sys
from typing import Any

from rxdb_extractor.source.engine.binding import Binding
from rxdb_extractor.support.errors import RxdbError

_FIRST_WITH_CMPCODE = (1, 2)


def serve(library: str, encoding: str) -> None:
    _forbid_core_dumps()
    with open(os.dup(0), "rb") as requests, open(os.dup(1), "w") as replies:
        # The engine prints, so it gets other streams than the protocol's.
        if sys.platform == "win32":
            # A DLL may use the older C runtime, which has descriptors of its own.
            ctypes.cdll.msvcrt._dup2(2, 1)
        os.dup2(2, 1)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        binding = None
        for line in requests:
            request = json.loads(line)
            try:
                binding = binding or Binding(library, encoding)
                reply = {"ok": True, "result": _answer(binding, request)}
            except (RxdbError, UnicodeEncodeError) as error:
                reply = {"ok": False, "error": str(error)}
            reply["protocol_version"] = request["protocol_version"]
            print(json.dumps(reply, separators=(",", ":")), file=replies, flush=True)
        if binding:
            binding.close()


def _forbid_core_dumps() -> None:
    """One would hold records. Windows has no such limit, and writes none by default."""
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def _answer(binding: Binding, request: dict[str, Any]) -> dict[str, Any]:
    if request["action"] == "capabilities":
        return _capabilities(binding.banner())
    if request["action"] == "inspect":
        return {"entities": binding.entities(request["database"])}
    return binding.freq(
        request["database"], request["spc"], request["dimensions"], request["labelled"]
    )


def _capabilities(banner: str) -> dict[str, Any]:
    version = re.search(r"(\d+)\.(\d+)\.\d+", banner)
    if not version:
        raise RxdbError(f"its banner holds no version: {banner[:200]!r}. Check `engine_library`.")
    return {
        "redengine_version": version[0],
        **dict.fromkeys(("selection", "number", "inherited_define", "freq"), True),
        "cmpcode": (int(version[1]), int(version[2])) >= _FIRST_WITH_CMPCODE,
    }


if __name__ == "__main__":
    serve(*sys.argv[1:])
