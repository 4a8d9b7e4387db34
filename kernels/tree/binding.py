"""What a kernel's parameters stand for, and how it is launched."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from tilescope.kernels.shape import Shape
from tilescope.kernels.tree.nodes import Function, Node, walk
from tilescope.kernels.tree.types import FLOAT32, Array, ElementType

MAX_THREADS = 1024
MAX_SHARED_BYTES = 48 * 1024
MAX_DYNAMIC_BYTES = 227 * 1024  # on an H100, for a kernel that asks
MAX_BLOCK_Z = 64
MAX_GRID_Y = 65_535

Role = Literal["A", "B", "C"]
ROLES: tuple[Role, ...] = ("A", "B", "C")


class Dim(NamedTuple):
    x: int
    y: int = 1
    z: int = 1

    def __str__(self) -> str:
        return "x".join(map(str, self if self.z > 1 else self[:2]))

    @property
    def size(self) -> int:
        return math.prod(self)


@dataclass(frozen=True)
class Matrix:
    """A parameter that is A, B or C."""

    name: str
    role: Role
    shape: tuple[int, ...]  # as the kernel indexes it, flat or 2D
    element: ElementType = FLOAT32
    order: Literal["C", "F"] = "C"  # as in NumPy: rows lie end to end in memory, or columns do
    is_transposed: bool = False  # it is indexed [column, row]
    starts_blank: bool = False  # an output that the host does not fill with zeros

    @property
    def is_strided(self) -> bool:
        """Whether its first index, and not its last, runs through neighbours in memory."""
        return len(self.shape) == 2 and (self.order == "F") != self.is_transposed

    @property
    def type(self) -> Array:
        return Array(self.element, len(self.shape), "global")


@dataclass(frozen=True)
class Number:
    """Any other parameter."""

    name: str
    role: Literal["M", "N", "K", "alpha", "beta", "other"]
    type: ElementType
    value: bool | int | float | None  # None for a factor that whoever runs it may choose

    @property
    def is_factor(self) -> bool:
        return self.role in ("alpha", "beta")


@dataclass(frozen=True)
class Binding:
    shape: Shape
    matrices: Mapping[Role, Matrix]
    numbers: tuple[Number, ...]
    block: Dim
    grid: Dim
    dynamic_shared_bytes: int = 0

    def factor(self, role: str) -> Number | None:
        return next((number for number in self.numbers if number.role == role), None)

    def alpha_beta(self, alpha: float, beta: float) -> tuple[float, float]:
        """The offered factors, unless they were set, or the kernel takes none: then C = A @ B."""

        def chosen(role: str, offered: float, neutral: float) -> float:
            if not (factor := self.factor(role)):
                return neutral
            return offered if factor.value is None else factor.value

        return chosen("alpha", alpha, 1.0), chosen("beta", beta, 0.0)


class Flaw(NamedTuple):
    """What a front end finds wrong with a text that can still be traced."""

    kind: Literal["compile-error", "no-effect"]
    line: int
    message: str


@dataclass(frozen=True)
class Launch:
    """A typed kernel, ready to trace or to print."""

    text: str  # what the tree's lines refer to
    kernel: Function
    helpers: Mapping[str, Function]  # each after those that it invokes
    binding: Binding
    fastmath: bool = False
    bounds: tuple[int, ...] = ()  # promised to the compiler: threads a block, then blocks an SM
    earlier: tuple["Launch", ...] = ()  # to run first on the same matrices, such as scaling C
    flaws: tuple[Flaw, ...] = ()

    @property
    def shape(self) -> Shape:
        return self.binding.shape

    @property
    def block(self) -> Dim:
        return self.binding.block

    @property
    def grid(self) -> Dim:
        return self.binding.grid

    @property
    def threads(self) -> int:
        return self.block.size * self.grid.size

    @property
    def inputs(self) -> ElementType:
        """The type of the elements of A and B."""
        return self.binding.matrices["A"].element

    def nodes(self) -> Iterator[Node]:
        return walk(*self.helpers.values(), self.kernel)
