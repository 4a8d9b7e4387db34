"""The events that the tracer's interpreter reports as it runs a kernel.

The checks for mistakes, the counts of memory traffic and the animation are all built from these.
The interpreter runs all threads in lockstep, so one event covers every thread that ran a statement.
A `Value` holds a number for each thread, and a `Mask` is a set of threads (see values.py). An
*origin* is a number that says which element of A or B a value is a copy of (see origins.py).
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
from .facts import Element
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
    pitch: int = 1  # a matrix's leading dimension: a row's length, or a column's in order "F"
    # As the kernel indexes it, `x[i, j]` is next to `x[i + 1, j]` in memory. This can differ from
    # `order`, since a kernel may be given a matrix's transpose.
    first_axis_is_contiguous: bool = False
    start: int | None = None  # its offset in bytes, if it is a part of dynamic shared memory

    @cached_property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def bytes(self) -> int:
        return self.size * self.element.bytes

    def element_at(self, address: int) -> Element:
        """Returns the name and subscripts of the element at a flat address."""
        index = np.unravel_index(
            address, self.shape, order="F" if self.first_axis_is_contiguous else "C"
        )
        return Element(self.name, tuple(map(int, index)))


@dataclass(slots=True, eq=False)
class Event:
    """Something that a set of threads did at one line."""

    line: int
    # The line that the animation highlights. It is `line`, except inside a device function that
    # the animation steps over, where it is the line of the call.
    shown_line: int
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
    values: list[Value]  # the elements that were loaded or stored
    origins: list[Value]  # the origin of each of `values`
    # An asynchronous copy (cp.async) is reported as a load and a store. Its store sets
    # `commit_group`: how many groups of copies the thread had committed before. Its load sets
    # `copy_target`: the address in shared memory that is copied to. Both are None in any other
    # access.
    commit_group: Value = None
    copy_target: Value = None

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

    origins: tuple[Value, Value]  # the origins of the two factors
    total: Value  # the running sum after the product was added, or else the product itself


@dataclass(slots=True, eq=False)
class Fragments(Event):
    """An `mma` instruction. A *fragment* is the part of an operand that one lane holds.

    A Product event follows for each of its multiplications.
    """

    a: list[Value]  # the origin of each value in the fragment of A
    b: list[Value]  # the origin of each value in the fragment of B


@dataclass(slots=True, eq=False)
class Committed(Event):
    """The threads ended a group of asynchronous copies, with `cp.async.commit_group`."""


@dataclass(slots=True, eq=False)
class Waited(Event):
    """The threads waited for earlier groups of asynchronous copies, with `cp.async.wait_group`."""

    completed_groups: Value  # how many of the thread's groups of copies are now complete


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
    shape: tuple[Value, ...]  # the shape of the array or view that was indexed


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

    flops: int  # the floating-point operations that each thread did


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
