"""What the threads of a run did, as plain data. Checks, costs and scenes see nothing else."""

import math
import operator
from dataclasses import astuple, dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from tilescope.kernels.trace.values import Mask, Value
from tilescope.kernels.tree.binding import Role
from tilescope.kernels.tree.operations import AccessKind
from tilescope.kernels.tree.types import ElementType, Space


@dataclass(frozen=True, eq=False)
class Buffer:
    """One array, without its contents."""

    name: str
    space: Space
    shape: tuple[int, ...]
    element: ElementType
    role: Role | None = None  # of a global array
    is_dynamic: bool = False
    order: Literal["C", "F"] = "C"  # of a matrix: by rows in memory, or by columns
    pitch: int = 1  # the length of those
    is_strided: bool = False  # see Matrix
    start: int | None = None  # in bytes, for a part of dynamic shared memory

    @cached_property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def bytes(self) -> int:
        return self.size * self.element.bytes

    def spell(self, address: int) -> str:
        index = np.unravel_index(address, self.shape, order="F" if self.is_strided else "C")
        return f"{self.name}[{', '.join(map(str, index))}]"


@dataclass(slots=True, eq=False)
class Event:
    line: int
    shown_line: int  # for a small helper, the line that called it
    mask: Mask


@dataclass(slots=True, eq=False)
class Assignment(Event):
    name: str
    value: Value


@dataclass(slots=True, eq=False)
class Access(Event):
    """To global or shared memory. Each thread moves neighbouring elements, one for each value."""

    kind: AccessKind
    buffer: Buffer
    address: Value
    values: list[Value]
    origins: list[Value]
    group: Value = None  # of an asynchronous copy: how many its thread had committed before
    bound_for: Value = None  # of such a copy's load: its address in shared memory

    @property
    def writes(self) -> bool:
        return self.kind is not AccessKind.LOAD

    @property
    def width(self) -> int:
        return len(self.values)

    @property
    def bytes(self) -> int:
        return len(self.values) * self.buffer.element.bytes


@dataclass(slots=True, eq=False)
class Product(Event):
    origins: tuple[Value, Value]  # of the two factors
    total: Value  # the sum that it went into


@dataclass(slots=True, eq=False)
class Fragments(Event):
    """A matrix instruction, whose products follow. It has the origins of what each lane holds."""

    a: list[Value]
    b: list[Value]


@dataclass(slots=True, eq=False)
class Committed(Event):
    """The end of a group of asynchronous copies."""


@dataclass(slots=True, eq=False)
class Waited(Event):
    landed: Value  # the thread's first so many groups


@dataclass(slots=True, eq=False)
class Barrier(Event):
    alive: Mask  # the threads that have not returned


@dataclass(slots=True, eq=False)
class Hazard(Event):
    """Something that may be a mistake. It is for the checks, and is no step of the animation."""


@dataclass(slots=True, eq=False)
class OutOfBounds(Hazard):
    buffer: Buffer
    label: str
    index: tuple[Value, ...]
    sides: tuple[Value, ...]


@dataclass(slots=True, eq=False)
class Wrapped(OutOfBounds):
    """A negative index, which counts from the end."""


@dataclass(slots=True, eq=False)
class Left(Hazard):
    """Threads that end before the kernel does."""

    by_assert: bool


@dataclass(slots=True, eq=False)
class NoTrip(Hazard):
    """A loop whose body no thread runs."""


@dataclass(slots=True, eq=False)
class WarpBarrier(Hazard):
    """It moves nothing, and matters only to the search for races."""


@dataclass(slots=True, eq=False)
class Misaligned(Hazard):
    buffer: Buffer
    address: Value
    width: int


@dataclass(slots=True, eq=False)
class UnwrittenRead(Hazard):
    buffer: Buffer
    address: Value


@dataclass(slots=True, eq=False)
class Float64(Hazard):
    flops: int


@dataclass
class Counts:
    """Whole-launch totals, as Nsight Compute defines them. Shared loads are as written."""

    global_load_requests: int = 0
    global_load_sectors: int = 0
    global_store_requests: int = 0
    global_store_sectors: int = 0
    shared_load_wavefronts: int = 0
    shared_store_wavefronts: int = 0
    shared_conflict_wavefronts: int = 0  # of the above, those caused by bank conflicts
    global_load_elements: int = 0  # elements of A and B that threads asked for

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(*map(operator.add, astuple(self), astuple(other)))
