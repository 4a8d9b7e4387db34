"""Numbers as people type them."""

import re
from decimal import Decimal

from tilescope.kernels.refusal import Refusal, quoted

_MINUSES = str.maketrans("−–‐‑", "----")
_PLAIN = r"[-+]?([0-9]{1,30}\.?[0-9]{0,30}|\.[0-9]{1,30})([eE][-+]?[0-9]{1,2})?"
_GROUPED = r"[-+]?[1-9][0-9]{0,2}([, \u00a0\u202f][0-9]{3})+(\.[0-9]*)?"


def parse_number(text: str) -> Decimal:
    """Reads 3,350, −2, 1e3 or 1/4. A decimal comma is refused: 1,5 could be two numbers."""
    top, slash, bottom = text.translate(_MINUSES).partition("/")
    parts = [_ungrouped(part.strip()) for part in (top, bottom if slash else "1")]
    if not all(re.fullmatch(_PLAIN, part) for part in parts) or not Decimal(parts[1]):
        raise Refusal(f"{quoted(text)} is not a number. Use a point for decimals, as in 137.4.")
    return Decimal(parts[0]) / Decimal(parts[1]) if slash else Decimal(parts[0])


def _ungrouped(text: str) -> str:
    return re.sub(r"[,\s]", "", text) if re.fullmatch(_GROUPED, text) else text
