"""Reads a learner's answer to a numeric question: `T = 80`, `1/4`, `20 FLOP/B` or `50 KB`.

The roofline quiz in drill.py uses it. An answer may be in any unit of the right quantity.
"""

import re
from decimal import Decimal

from ..numbers import parse_number
from ..refusal import Refusal, quoted

# One table for each kind of quantity. It maps a unit's normal spelling to its size, as a multiple
# of the table's smallest unit. An ambiguous unit has several sizes: a learner's "kb" may be 1,024
# or 1,000 bytes. In Tilescope's own questions, a unit has the first of its sizes.
_UNIT_TABLES: list[dict[str, list[float]]] = [
    {"flop": [1], "kflop": [1e3], "mflop": [1e6], "gflop": [1e9], "tflop": [1e12]},
    {
        "b": [1],
        "kb": [1024, 1e3],
        "mb": [1e6, 2**20],
        "gb": [1e9],
        "tb": [1e12],
        "kib": [1024],
        "mib": [2**20],
        "gib": [2**30],
    },
    {"s": [1e9], "ms": [1e6], "us": [1e3], "ns": [1]},
    {"flop/b": [1], "f/b": [1], "op/b": [1]},
    {"time": [1], "x": [1]},  # a ratio, as in "3 times" or "3x"
    {"thread": [1], "thread/block": [1]},
    {"block": [1], "block/sm": [1]},
    {"element": [1]},
]
# Substitutions that are applied in order, to bring a unit to its normal spelling.
_SPELLINGS = {
    r" (per|an?) ": "/",  # "flop per byte", "threads a block"
    r"\s|\.$": "",  # spaces, and a final full stop
    r"(flop|op|byte|time|thread|block|element|second|sec)s": r"\1",  # plurals
    r"(k)ilo|(m)ega|(g)iga|(t)era|(m)illi|(n)ano": r"\1\2\3\4\5\6",  # a prefix becomes its initial
    r"micro|µ|μ": "u",
    r"byte": "b",
    r"sec(ond)?": "s",
    r"×": "x",
}


def read_answer(typed: str, unit: str) -> tuple[Decimal, list[float]]:
    """Returns the typed number, and the factors that may convert it to `unit`.

    There are several factors if the typed unit is ambiguous: a KB is 1,024 or 1,000 bytes.
    """
    # Drop an opening such as "T =", "≈" or "about".
    without_prefix = re.sub(r"^\s*([A-Za-z]+\s*(=|>=|≥)|[=≈~]|about\b)?\s*", "", typed)
    match = re.fullmatch(r"(?P<number>.*[0-9]\.?)(?P<unit>[^0-9]*)", without_prefix)
    if not match:
        raise Refusal(f"Type a number, in {unit}.")
    number = parse_number(match["number"])
    if number < 0:
        raise Refusal("No answer here is negative.")
    # A number with no unit is taken to be in the question's unit.
    typed_unit = _normal_spelling(match["unit"]) or _normal_spelling(unit)
    scales = scales_to(unit)
    if typed_unit not in scales:
        raise Refusal(
            f"The answer is in {unit}, and {quoted(match['unit'].strip())} is not such a unit."
        )
    return number, scales[typed_unit]


def scales_to(unit: str) -> dict[str, list[float]]:
    """Returns, for each unit of the same quantity, the factors that may convert it to `unit`.

    For "ms", the result includes {"s": [1000], "us": [0.001]}.
    """
    unit = _normal_spelling(unit)
    table = next(table for table in _UNIT_TABLES if unit in table)
    unit_size = table[unit][0]
    return {name: [size / unit_size for size in sizes] for name, sizes in table.items()}


def _normal_spelling(unit: str) -> str:
    """Spells "FLOPs per byte" as "flop/b", and "microseconds" as "us"."""
    unit = unit.strip().lower()
    for pattern, replacement in _SPELLINGS.items():
        unit = re.sub(pattern, replacement, unit)
    return unit
