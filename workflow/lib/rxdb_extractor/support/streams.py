"""Standard output and error, the same on every system."""

import io
import sys


def write_utf8_when_redirected() -> None:
    """Windows would give a file or a pipe its legacy code page, and end lines with CR LF."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper) and not stream.isatty():
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
