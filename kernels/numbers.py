"""Parses a number that a person typed into a field, such as an answer to a quiz or a GPU's figure.

It accepts grouped digits, a typographic minus and a fraction.
"""

import re
from decimal import Decimal

from .refusal import Refusal, quoted

_MINUSES = str.maketrans("−–‐‑", "----")  # the minus sign, the en dash and two Unicode hyphens
# A number with no separators. Its lengths are limited so that no input makes a huge Decimal.
_UNGROUPED = r"[-+]?([0-9]{1,30}\.?[0-9]{0,30}|\.[0-9]{1,30})([eE][-+]?[0-9]{1,2})?"
# Digits in groups of three, separated by commas or by spaces (which may be non-breaking).
_GROUPED = r"[-+]?[1-9][0-9]{0,2}([, \u00a0\u202f][0-9]{3})+(\.[0-9]*)?"


def parse_number(text: str) -> Decimal:
    """Returns the value of a text such as "3,350", "−2", "1e3" or "1/4".

    Any other text raises a Refusal, whose message is for the user. That includes a decimal comma,
    since "1,5" could mean two numbers.
    """
    before_slash, slash, after_slash = text.translate(_MINUSES).partition("/")
    numerator = _ungrouped(before_slash.strip())
    denominator = _ungrouped(after_slash.strip()) if slash else "1"
    is_well_formed = re.fullmatch(_UNGROUPED, numerator) and re.fullmatch(_UNGROUPED, denominator)
    if not is_well_formed or Decimal(denominator) == 0:
        raise Refusal(f"{quoted(text)} is not a number. Use a point for decimals, as in 137.4.")
    if slash:
        return Decimal(numerator) / Decimal(denominator)
    return Decimal(numerator)


def _ungrouped(text: str) -> str:
    """Removes the separators from a number whose digits are grouped in threes."""
    return re.sub(r"[,\s]", "", text) if re.fullmatch(_GROUPED, text) else text
