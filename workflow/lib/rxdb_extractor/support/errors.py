"""The error that users see, as one line with no traceback."""

from collections.abc import Iterable


class RxdbError(Exception):
    """Bad input or a failed operation. The message names the file, the place and the remedy."""


# OSError already names its file and cause, so it is reported in the same way.
REPORTED_ERRORS = (RxdbError, OSError)

RESTORE = "Restore it, or run again."


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the known names nearest to a misspelt one."""
    import difflib

    by_upper = {candidate.upper(): candidate for candidate in known}
    close = difflib.get_close_matches(name[:200].upper(), by_upper, n=3)
    if close:
        return f"Did you mean {' or '.join(by_upper[match] for match in close)}?"
    names = list(by_upper.values())
    return f"Choose from: {', '.join(names[:30]) or 'none'}{', …' if len(names) > 30 else ''}."
