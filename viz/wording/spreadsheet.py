"""Tables as CSV that a spreadsheet opens correctly."""

import csv
import io
from collections.abc import Iterable

BOM = "\ufeff"  # without it, Excel reads UTF-8 in the system's code page
_FORMULA_STARTS = tuple("=+-@\t\r\n")


def as_csv(rows: Iterable[Iterable[object]]) -> str:
    """The first row is the headings. Numbers stay numbers, text stays text, and None is empty."""
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows(map(_never_a_formula, row) for row in rows)
    return BOM + text.getvalue()


def _never_a_formula(value: object) -> object:
    if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS):
        return f"'{value}"
    return value
