"""The provenance of values, by which a wrong cell of C is followed back to the products in it.

A value's *derivation* is a graph whose nodes are the classes below. Like a value, one node covers
all threads, so its masks and addresses have an element for each thread. Types from values.py and
events.py are written as Any, because those modules import this one.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from ..tree.operations import Operation

# A Loaded, LoadedOutOfBounds, Computed, Selected or Shuffled node. A value that did not come from
# memory has no node, and stands for itself as a number or an array of numbers.
Derivation = Any


@dataclass(slots=True)
class Loaded:
    """The value was loaded from an array."""

    line: int
    buffer: Any  # the array's Buffer
    address: Any  # each thread's offset in the array, in elements
    after: int  # how many stores to that array came before the load


@dataclass(slots=True)
class LoadedOutOfBounds:
    """The value was loaded from outside its array."""

    line: int
    event: Any  # the OutOfBounds event of the load


@dataclass(slots=True)
class Computed:
    """The value is the result of an arithmetic operation."""

    line: int
    operation: Operation
    operands: list[Derivation]
    mask: Any  # the threads that did the operation


@dataclass(slots=True)
class Selected:
    """The value is `new` in the threads of `mask` and `old` in the others, as after a branch."""

    mask: Any
    new: Derivation
    old: Derivation
    line: int = 0  # of the branch or assignment; 0 until `values.note_selection_line` sets it


@dataclass(slots=True)
class Shuffled:
    """The value was shuffled from another lane of the warp by a matrix instruction."""

    parts: list[Derivation]  # the values that each lane offered
    # For each lane, the value that it received: source lane * len(parts) + position in `parts`.
    places: Any


@dataclass(slots=True)
class Stored:
    """One store in the log of a `Lineage`. It holds a derivation, and is not a node of one."""

    line: int
    address: Any  # each thread's offset in the array, in elements
    mask: Any  # the threads that stored
    derivation: Derivation  # of the value that was stored
    adds: bool  # it is an atomic add, and does not overwrite the element


@dataclass
class Lineage:
    """The log of a run's stores and multiplications, each in the order in which they happened."""

    stores: dict[Any, list[Stored]] = field(default_factory=lambda: defaultdict(list))  # by Buffer
    multiplies: list[Computed] = field(default_factory=list)
