"""The events that the interpreter reports. Checks, costs and scenes see nothing else of a run.

One event covers all the threads that run a statement together. A field of type Value holds a number
for each thread (see values.py), and an *origin* says which element of A or B a value is a copy of
(see origins.py).
"""

import math
import operator
from dataclasses import astuple, dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from ..tree.operations import AccessKind
from ..tree.problem import Role
from ..tree.types import ElementType, Space
from .values import Mask, Value


@dataclass(frozen=True, eq=False)
class Buffer:
    """The description of one array, without its contents."""

    name: str
    space: Space  # global, shared or local memory
    shape: tuple[int, ...]
    element: ElementType
    role: Role | None = None  # "A", "B" or "C", if it is a global array
    is_dynamic: bool = False  # it is the whole of dynamic shared memory
    order: Literal["C", "F"] = "C"  # as in NumPy: "C" is row-major, and "F" column-major
    pitch: int = 1  # the length of a matrix's rows, or of its columns if it is column-major
    is_strided: bool = False  # neighbours in memory differ in the first index, not the last
    start: int | None = None  # its offset in bytes, if it is a part of dynamic shared memory

    @cached_property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def bytes(self) -> int:
        return self.size * self.element.bytes

    def spell(self, address: int) -> str:
        """Writes the element at a flat address as a subscript, such as "A[2, 3]"."""
        index = np.unravel_index(address, self.shape, order="F" if self.is_strided else "C")
        return f"{self.name}[{', '.join(map(str, index))}]"


@dataclass(slots=True, eq=False)
class Event:
    """Something that a set of threads did at one line."""

    line: int
    shown_line: int  # the line to highlight, or the call's if the player steps over it
    mask: Mask  # the threads that take part


@dataclass(slots=True, eq=False)
class Assignment(Event):
    """An assignment to a variable."""

    name: str
    value: Value


@dataclass(slots=True, eq=False)
class Access(Event):
    """An access to global or shared memory. Each thread moves one or more neighbouring elements."""

    kind: AccessKind
    buffer: Buffer
    address: Value  # the offset of the first element in `buffer`, in elements
    values: list[Value]
    origins: list[Value]  # one for each value
    # For the store of an asynchronous copy: how many groups of copies the thread has committed.
    group: Value = None
    bound_for: Value = None  # for the load of an asynchronous copy: its target in shared memory

    @property
    def writes(self) -> bool:
        return self.kind is not AccessKind.LOAD

    @property
    def width(self) -> int:
        """The number of elements that each thread moves."""
        return len(self.values)

    @property
    def bytes(self) -> int:
        return len(self.values) * self.buffer.element.bytes


@dataclass(slots=True, eq=False)
class Product(Event):
    """A multiplication of two values that came from the matrices."""

    origins: tuple[Value, Value]  # of the two factors
    total: Value  # the sum that it went into


@dataclass(slots=True, eq=False)
class Fragments(Event):
    """A matrix instruction, with the origins of the values of A and B that each lane holds.

    A Product event follows for each of its multiplications.
    """

    a: list[Value]
    b: list[Value]


@dataclass(slots=True, eq=False)
class Committed(Event):
    """The threads closed a group of asynchronous copies."""


@dataclass(slots=True, eq=False)
class Waited(Event):
    """The threads waited for their earlier groups of asynchronous copies."""

    landed: Value  # how many of the thread's groups of copies are now complete


@dataclass(slots=True, eq=False)
class Barrier(Event):
    """A barrier for the whole block."""

    alive: Mask  # the threads that have not returned


@dataclass(slots=True, eq=False)
class Hazard(Event):
    """An event that only the checks need, usually a possible mistake. It is not animated."""


@dataclass(slots=True, eq=False)
class OutOfBounds(Hazard):
    """An index that lies outside its array."""

    buffer: Buffer
    label: str  # the array's name as the kernel's text spells it
    index: tuple[Value, ...]  # a subscript or a slice for each axis
    sides: tuple[Value, ...]  # the shape of the array or view that was indexed


@dataclass(slots=True, eq=False)
class NegativeIndex(OutOfBounds):
    """A negative index, which Python counts from the end of the array."""


@dataclass(slots=True, eq=False)
class EarlyExit(Hazard):
    """The threads ended before the last statement of the kernel."""

    by_assert: bool  # they failed an assertion, rather than returned


@dataclass(slots=True, eq=False)
class LoopNeverRan(Hazard):
    """A loop whose body no thread runs."""


@dataclass(slots=True, eq=False)
class WarpBarrier(Hazard):
    """A barrier for one warp. It matters only to the race detector."""


@dataclass(slots=True, eq=False)
class Misaligned(Hazard):
    """A vector access whose address is not a multiple of its width."""

    buffer: Buffer
    address: Value
    width: int  # in elements


@dataclass(slots=True, eq=False)
class UnwrittenRead(Hazard):
    """A read of an element that nothing has written yet."""

    buffer: Buffer
    address: Value


@dataclass(slots=True, eq=False)
class Float64(Hazard):
    """Arithmetic in float64, which is slow and is usually unintended."""

    flops: int  # for each thread


@dataclass
class Counts:
    """Totals for a whole launch, as Nsight Compute defines them.

    A *request* is one warp's access to global memory, a *sector* is 32 bytes of it, and a
    *wavefront* is one pass over the banks of shared memory. Shared loads are counted as they appear
    in the source, although a compiler may merge some.
    """

    global_load_requests: int = 0
    global_load_sectors: int = 0
    global_store_requests: int = 0
    global_store_sectors: int = 0
    shared_load_wavefronts: int = 0
    shared_store_wavefronts: int = 0
    shared_conflict_wavefronts: int = 0  # the loads' and stores' wavefronts due to bank conflicts
    global_load_elements: int = 0  # elements of A and B that threads asked for

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(*map(operator.add, astuple(self), astuple(other)))
