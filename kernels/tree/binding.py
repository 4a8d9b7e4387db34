"""A `Launch`: a kernel's typed tree, what its parameters stand for, and its block and grid.

The front ends build a launch from source text, and the tracer, the printers and the GPU's compiler
consume it. Every kernel is taken to compute C = alpha * A @ B + beta * C, where A is M x K and B is
K x N. Its `Binding` says which parameter is which of those matrices, sizes and factors.
"""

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
MAX_BLOCK_THREADS = 1024
MAX_SHARED_BYTES = 48 * 1024  # shared memory for a block, unless the kernel opts in to more
MAX_DYNAMIC_SHARED_BYTES = 227 * 1024  # for a block that opts in, on an H100
MAX_BLOCK_Z = 64  # the largest blockDim.z
MAX_GRID_Y = 65_535  # the largest gridDim.y, and also the largest gridDim.z


class Dim(NamedTuple):
    """The dimensions of a block or a grid, as in CUDA's dim3."""

    x: int
    y: int = 1
    z: int = 1

    def __str__(self) -> str:
        if self.z > 1:
            return f"{self.x}x{self.y}x{self.z}"
        return f"{self.x}x{self.y}"

    @property
    def size(self) -> int:
        return math.prod(self)


@dataclass(frozen=True)
class ScalarParameter:
    """A scalar parameter of a kernel, and the value that is passed for it."""

    name: str  # as the kernel spells it, such as "numARows"
    role: Literal["M", "N", "K", "alpha", "beta", "other"]  # what it stands for in the product
    type: ElementType
    # None for an alpha or a beta whose value is not fixed, and is chosen for each run.
    value: bool | int | float | None

    @property
    def is_factor(self) -> bool:
        return self.role in ("alpha", "beta")


@dataclass(frozen=True)
class Binding(Problem):
    """A kernel's arguments, block and grid. The base class has the shape and the matrices."""

    scalars: tuple[ScalarParameter, ...]
    block: Dim
    grid: Dim
    dynamic_shared_bytes: int = 0

    def factor(self, role: str) -> ScalarParameter | None:
        """Returns the parameter that is "alpha" or "beta", if the kernel has one."""
        return next((scalar for scalar in self.scalars if scalar.role == role), None)

    def alpha_beta(self, alpha: float, beta: float) -> tuple[float, float]:
        """Returns the alpha and beta to run with, given the values that the caller would like.

        A value that the binding fixes overrides the caller's. A kernel with no alpha behaves as if
        alpha were 1, and a kernel with no beta as if beta were 0.
        """

        def value_of(role: str, requested: float, if_absent: float) -> float:
            parameter = self.factor(role)
            if not parameter:
                return if_absent
            return requested if parameter.value is None else parameter.value

        return value_of("alpha", alpha, if_absent=1.0), value_of("beta", beta, if_absent=0.0)


class FlawKind(Enum):
    """The kinds of mistake that a front end can find without running the kernel."""

    COMPILE_ERROR = auto()  # the language's own compiler would refuse the text
    EMPTY_IF = auto()  # `if (row < M);` in CUDA C, where the stray `;` is the whole body
    UNCALLED_BARRIER = auto()  # `cuda.syncthreads` without its ()
    UNCALLED_FUNCTION = auto()  # any other function without its ()


class Flaw(NamedTuple):
    """A mistake that a front end finds in the source, but that does not prevent tracing."""

    kind: FlawKind
    line: int
    message: str


@dataclass(frozen=True)
class Launch:
    """A typed kernel with its binding, ready to trace or to print."""

    text: str  # the source that the tree's line numbers refer to
    kernel: Function
    device_functions: Mapping[str, Function]  # by name, with callees before callers
    binding: Binding
    _: KW_ONLY
    vocabulary: Vocabulary  # the source language's terms for messages, such as "__syncthreads()"
    fastmath: bool = False  # the compiler may reorder floating-point arithmetic
    launch_bounds: tuple[int, ...] = ()  # to compile with: threads in a block, then blocks on an SM
    # The text's own limit on a block's threads, from `__launch_bounds__` or `launch_bounds=`.
    declared_max_threads: int | None = None
    # Kernels that are launched before this one on the same matrices, such as one that scales C.
    earlier: tuple["Launch", ...] = ()
    flaws: tuple[Flaw, ...] = ()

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
    def input_type(self) -> ElementType:
        """The type of the elements of A and B."""
        return self.binding.matrices["A"].element

    def nodes(self) -> Iterator[Node]:
        """Yields every node of the kernel and of its device functions."""
        return walk(*self.device_functions.values(), self.kernel)
