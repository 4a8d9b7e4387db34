"""An answer as a learner writes it: `T = 80`, `1/4`, `20 FLOP/B`, `50 KB`."""

import re
from decimal import Decimal

from tilescope.kernels.numbers import parse_number
from tilescope.kernels.refusal import Refusal, quoted

# For each kind of quantity, its units as _spelled() leaves them, and what each may be worth.
_KINDS: list[dict[str, list[float]]] = [
    {"flop": [1], "kflop": [1e3], "mflop": [1e6], "gflop": [1e9], "tflop": [1e12]},
    {
        **{"b": [1], "kb": [1024, 1e3], "mb": [1e6, 2**20], "gb": [1e9], "tb": [1e12]},
        **{"kib": [1024], "mib": [2**20], "gib": [2**30]},
    },
    {"s": [1e9], "ms": [1e6], "us": [1e3], "ns": [1]},
    {"flop/b": [1], "f/b": [1], "op/b": [1]},
    {"time": [1], "x": [1]},
    {"thread": [1], "thread/block": [1]},
    {"block": [1], "block/sm": [1]},
    {"element": [1]},
]
_SPELLINGS = {
    r" (per|an?) ": "/",
    r"\s|\.$": "",
    r"(flop|op|byte|time|thread|block|element|second|sec)s": r"\1",
    r"(k)ilo|(m)ega|(g)iga|(t)era|(m)illi|(n)ano": r"\1\2\3\4\5\6",
    r"micro|µ|μ": "u",
    r"byte": "b",
    r"sec(ond)?": "s",
    r"×": "x",
}


def read_answer(typed: str, unit: str) -> tuple[Decimal, list[float]]:
    """The number, and what to multiply it by to get `unit`. A KB can be meant in two ways."""
    bare = re.sub(r"^\s*([A-Za-z]+\s*(=|>=|≥)|[=≈~]|about\b)?\s*", "", typed)
    parts = re.fullmatch(r"(.*[0-9]\.?)([^0-9]*)", bare)
    if not parts:
        raise Refusal(f"Type a number, in {unit}.")
    number, theirs = parse_number(parts[1]), _spelled(parts[2]) or _spelled(unit)
    if number < 0:
        raise Refusal("No answer here is negative.")
    scales = scales_to(unit)
    if theirs not in scales:
        raise Refusal(
            f"The answer is in {unit}, and {quoted(parts[2].strip())} is not such a unit."
        )
    return number, scales[theirs]


def scales_to(unit: str) -> dict[str, list[float]]:
    """For each unit of the same kind, what to multiply by to get `unit`."""
    kind = next(kind for kind in _KINDS if _spelled(unit) in kind)
    return {name: [worth / kind[_spelled(unit)][0] for worth in kind[name]] for name in kind}


def _spelled(unit: str) -> str:
    unit = unit.strip().lower()
    for pattern, short in _SPELLINGS.items():
        unit = re.sub(pattern, short, unit)
    return unit
