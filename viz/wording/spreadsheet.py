"""Writes tables as CSV that a spreadsheet opens correctly."""

import csv
import io
from collections.abc import Iterable

BOM = "\ufeff"  # without this byte order mark, Excel reads UTF-8 in the system's code page
_FORMULA_STARTS = tuple("=+-@\t\r\n")


def as_csv(rows: Iterable[Iterable[object]]) -> str:
    """Returns the rows as CSV. Text is quoted, numbers are not, and None is an empty cell."""
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows(map(_escape_formula, row) for row in rows)
    return BOM + text.getvalue()


def _escape_formula(value: object) -> object:
    """Puts an apostrophe before text that a spreadsheet would otherwise run as a formula."""
    if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS):
        return f"'{value}"
    return value
