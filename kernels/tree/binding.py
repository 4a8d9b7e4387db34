"""What a kernel's parameters stand for, and how the kernel is launched."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import KW_ONLY, dataclass
from enum import Enum, auto
from typing import Literal, NamedTuple

from ..shape import Shape
from .nodes import Function, Node, walk
from .problem import Problem
from .types import ElementType
from .vocabulary import Vocabulary

# CUDA's limits on a launch.
MAX_THREADS = 1024  # in a block
MAX_SHARED_BYTES = 48 * 1024  # for a block, unless the kernel opts in to more
MAX_DYNAMIC_BYTES = 227 * 1024  # of shared memory on an H100, for a kernel that opts in
MAX_BLOCK_Z = 64
MAX_GRID_Y = 65_535  # the limit for the z side too


class Dim(NamedTuple):
    """The sides of a block or a grid, as in CUDA's dim3."""

    x: int
    y: int = 1
    z: int = 1

    def __str__(self) -> str:
        return "x".join(map(str, self if self.z > 1 else self[:2]))

    @property
    def size(self) -> int:
        return math.prod(self)


@dataclass(frozen=True)
class Number:
    """A scalar parameter of a kernel: a size, a factor, or any other setting.

    The factors are alpha and beta, as in C = alpha * A @ B + beta * C.
    """

    name: str
    role: Literal["M", "N", "K", "alpha", "beta", "other"]
    type: ElementType
    value: bool | int | float | None  # None for a factor that the caller may choose

    @property
    def is_factor(self) -> bool:
        return self.role in ("alpha", "beta")


@dataclass(frozen=True)
class Binding(Problem):
    """A matrix product as one kernel receives it, with scalar parameters, block and grid."""

    numbers: tuple[Number, ...]  # the scalar parameters
    block: Dim
    grid: Dim
    dynamic_shared_bytes: int = 0

    def factor(self, role: str) -> Number | None:
        """Returns the parameter that is "alpha" or "beta", if the kernel has one."""
        return next((number for number in self.numbers if number.role == role), None)

    def alpha_beta(self, alpha: float, beta: float) -> tuple[float, float]:
        """Returns the factors to run with, given the caller's choice of `alpha` and `beta`.

        A value in the binding overrides the caller's. A kernel with no factors computes C = A @ B.
        """

        def value_of(role: str, offered: float, neutral: float) -> float:
            factor = self.factor(role)
            if not factor:
                return neutral
            return offered if factor.value is None else factor.value

        return value_of("alpha", alpha, neutral=1.0), value_of("beta", beta, neutral=0.0)


class FlawKind(Enum):
    """The kinds of mistake that a front end can find without running the kernel."""

    COMPILE_ERROR = auto()  # the language's own compiler would refuse the text
    EMPTY_IF = auto()  # `if (row < M);` in CUDA C, which guards nothing
    UNCALLED_BARRIER = auto()  # `cuda.syncthreads` without its ()
    UNCALLED_FUNCTION = auto()  # any other function without its ()


class Flaw(NamedTuple):
    """A mistake that a front end finds in a text that can still be traced."""

    kind: FlawKind
    line: int
    message: str


@dataclass(frozen=True)
class Launch:
    """A typed kernel with its binding, ready to trace or to print."""

    text: str  # the source that the tree's line numbers refer to
    kernel: Function
    helpers: Mapping[str, Function]  # the device functions, each after the ones that it calls
    binding: Binding
    _: KW_ONLY
    vocabulary: Vocabulary  # of the language that the text is in
    fastmath: bool = False  # the compiler may reorder floating-point arithmetic
    bounds: tuple[int, ...] = ()  # __launch_bounds__: threads in a block, then blocks on an SM
    earlier: tuple["Launch", ...] = ()  # to run first on the same matrices, such as scaling C
    flaws: tuple[Flaw, ...] = ()  # that the front end found in the text

    @property
    def problem(self) -> Problem:
        """The matrix product that the kernel is to compute."""
        return self.binding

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
        """The number of threads in the whole grid."""
        return self.block.size * self.grid.size

    @property
    def inputs(self) -> ElementType:
        """The type of the elements of A and B."""
        return self.binding.matrices["A"].element

    def nodes(self) -> Iterator[Node]:
        """Yields every node of the kernel and of its device functions."""
        return walk(*self.helpers.values(), self.kernel)
