"""How each value was made, so that a cell of C can be followed back to the products in it."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from tilescope.kernels.tree.operations import Operation

Made = Any  # one of the steps below, or a plain number for each thread


@dataclass(slots=True)
class Loaded:
    line: int
    buffer: Any
    address: Any
    after: int  # this many stores to that array


@dataclass(slots=True)
class Strayed:
    """A load from outside its array."""

    line: int
    event: Any  # the OutOfBounds


@dataclass(slots=True)
class Worked:
    line: int
    operation: Operation
    operands: list[Made]
    mask: Any


@dataclass(slots=True)
class Either:
    mask: Any
    new: Made
    old: Made
    line: int = 0


@dataclass(slots=True)
class Dealt:
    """From another lane of the warp."""

    parts: list[Made]  # what every lane offered
    places: Any  # which one each lane got, counted lane after lane


@dataclass(slots=True)
class Stored:
    line: int
    address: Any
    mask: Any
    made: Made
    adds: bool


@dataclass
class Lineage:
    stores: dict[Any, list[Stored]] = field(default_factory=lambda: defaultdict(list))  # by array
    multiplies: list[Worked] = field(default_factory=list)
