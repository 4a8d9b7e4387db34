"""The records of how each traced value was computed, which are used to explain a wrong cell of C.

A value's *derivation* is a dataflow graph, whose nodes are the classes below. The interpreter
builds these graphs, and cells.py walks them back from a cell of C to the products in its sum.

The tracer runs all threads at once, so one node covers them all: a `mask` has a boolean for each
thread, and an `address` has a number for each. Such fields are typed Any, because the modules that
define their types import this one.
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
    # How many stores to that array came before the load. The load can have seen only
    # `Lineage.stores[buffer][:stores_before]`.
    stores_before: int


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
    line: int = 0  # the line of the branch or assignment that merged them, or 0 if unknown


@dataclass(slots=True)
class Shuffled:
    """The value was shuffled from another lane of the warp by a matrix instruction."""

    parts: list[Derivation]  # the values that every lane put into the shuffle
    # For each of the 32 lanes, which value it received. If that was `parts[i]` of lane `source`,
    # the entry is source * len(parts) + i.
    sources: Any


@dataclass(slots=True)
class Stored:
    """One store to a global or shared array. It is an entry in a `Lineage`, not a graph's node."""

    line: int
    address: Any  # each thread's offset in the array, in elements
    mask: Any  # the threads that stored
    derivation: Derivation  # how the stored value was computed
    is_atomic_add: bool  # if not, it overwrites the element


@dataclass
class Lineage:
    """The log of a run's stores and multiplications, each in the order in which they happened."""

    # The stores to each array, keyed by the array's Buffer.
    stores: dict[Any, list[Stored]] = field(default_factory=lambda: defaultdict(list))
    multiplies: list[Computed] = field(default_factory=list)
