"""Text that a spreadsheet would run as a formula is written behind an apostrophe."""

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def _is_guarded(cell: str) -> bool:
    # Apostrophes that the text has already get one more, so that it reads back unchanged.
    return cell.lstrip("'").startswith(FORMULA_STARTS)


def as_text(cell: str) -> str:
    return f"'{cell}" if _is_guarded(cell) else cell


def from_text(cell: str) -> str:
    return cell.removeprefix("'") if _is_guarded(cell) else cell
