"""The product that a kernel is to compute: its matrices, its sizes and its reference result.

The product is C = alpha * A @ B + beta * C, where A is M x K and B is K x N. A `Shape` holds M, N
and K. The front ends use this module to lay out a kernel's array parameters, and the tracer uses it
to tell whether the kernel's result is right.
"""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, cast

import numpy as np

from ..shape import Shape
from .types import FLOAT32, Array, ElementType

Role = Literal["A", "B", "C"]  # which matrix of C = A @ B an array is
ROLES: tuple[Role, ...] = ("A", "B", "C")

_OPERAND_SPELLING = re.compile(r"[ABC](\.T|\.F|\.empty)*")
_AXES = {"A": "MK", "B": "KN", "C": "MN"}  # for example, A has M rows and K columns
# The relative error that is allowed for one rounding: about 2.5 times float32's epsilon.
_FLOAT32_TOLERANCE = 3e-7
_EXTRA_ROUNDINGS = 4  # allowed beyond the K of a dot product, such as for alpha and beta


@dataclass(frozen=True)
class Operand:
    """What the host passes for an array parameter: which matrix, and in what layout.

    A user spells an operand as the matrix's letter and any suffixes, such as "B.T" or "C.empty".
    `parse` reads that spelling and `str` writes it.
    """

    role: Role
    is_transposed: bool = False  # ".T": the array holds the matrix's transpose
    is_column_major: bool = False  # ".F": the array is in Fortran order
    starts_blank: bool = False  # ".empty": an output that the host does not fill with zeros

    @classmethod
    def parse(cls, text: str) -> "Operand | None":
        """Reads a spelling such as "B.T". Returns None for any other text, such as a number."""
        if not _OPERAND_SPELLING.fullmatch(text):
            return None
        role, *suffixes = text.split(".")
        return cls(
            cast(Role, role),
            is_transposed="T" in suffixes,
            is_column_major="F" in suffixes,
            starts_blank="empty" in suffixes,
        )

    def __str__(self) -> str:
        spelling: str = self.role
        if self.is_transposed:
            spelling += ".T"
        if self.is_column_major:
            spelling += ".F"
        if self.starts_blank:
            spelling += ".empty"
        return spelling

    @property
    def axes(self) -> str:
        """The sizes along the array's first and second index, such as "KN", or "NK" for B.T."""
        axes = _AXES[self.role]
        return axes[::-1] if self.is_transposed else axes


@dataclass(frozen=True)
class Matrix:
    """An array parameter that is A, B or C, with its element type and its layout at one shape."""

    name: str
    role: Role
    shape: tuple[int, ...]  # of the whole array as it is declared, such as (M * K,) or (M, K)
    element: ElementType = FLOAT32
    order: Literal["C", "F"] = "C"  # as in NumPy: "C" is row-major and "F" is column-major
    is_transposed: bool = False  # the kernel indexes it [column, row]
    starts_blank: bool = False  # an output that the host does not fill with zeros
    # If the kernel is given only a part of the array, as by `d_A + row * K` or `A[r0:r1]`: that
    # part's offset in elements, and its shape. The part has the whole array's strides.
    window: tuple[int, tuple[int, ...]] | None = None

    @classmethod
    def of(
        cls, name: str, operand: Operand, shape: Shape, rank: int, element: ElementType
    ) -> "Matrix":
        """Returns the array for the parameter `name`, whose `rank` is 1 (flat) or 2."""
        is_flat = rank == 1
        extents = tuple(getattr(shape, axis) for axis in operand.axes)
        # The transpose of a row-major array is column-major, so the two cancel out.
        columns_are_contiguous = operand.is_transposed != operand.is_column_major
        return cls(
            name,
            operand.role,
            (math.prod(extents),) if is_flat else extents,
            element,
            order="F" if columns_are_contiguous else "C",
            is_transposed=operand.is_transposed and not is_flat,
            starts_blank=operand.starts_blank,
        )

    @property
    def first_axis_is_contiguous(self) -> bool:
        """Whether the array is 2D, with `x[i, j]` next to `x[i + 1, j]` in memory.

        That is so for a column-major matrix indexed [row, column], and for a row-major matrix
        indexed [column, row].
        """
        is_column_major = self.order == "F"
        return len(self.shape) == 2 and is_column_major != self.is_transposed

    @property
    def type(self) -> Array:
        return Array(self.element, len(self.shape), "global")


@dataclass(frozen=True)
class Inputs:
    """The values that one run starts from. Each matrix is indexed [row, column]."""

    A: np.ndarray
    B: np.ndarray
    C: np.ndarray
    alpha: float = 1.0
    beta: float = 0.0


@dataclass(frozen=True)
class Problem:
    """C = alpha * A @ B + beta * C at one shape, with each matrix's element type and layout."""

    shape: Shape
    matrices: Mapping[Role, Matrix]

    def reference(self, inputs: Inputs) -> np.ndarray:
        """Returns the correct C, computed by NumPy in float64."""
        return inputs.alpha * (inputs.A.astype(np.float64) @ inputs.B) + inputs.beta * inputs.C

    def wrong_cells(self, inputs: Inputs, C: np.ndarray) -> np.ndarray:
        """Returns a mask of the cells of `C` whose error is too large to be due to rounding.

        The tolerance is relative to the sum of the absolute values of a cell's terms. It cannot be
        relative to the cell's value, because the terms may cancel to zero.
        """
        products = np.abs(inputs.A).astype(np.float64) @ np.abs(inputs.B)
        magnitude = abs(inputs.alpha) * products + np.abs(inputs.beta * inputs.C)
        # Independent errors grow as the square root of the number of roundings.
        roundings = self.shape.K + _EXTRA_ROUNDINGS
        tolerance = _FLOAT32_TOLERANCE * np.sqrt(roundings) * magnitude
        error = np.abs(C - self.reference(inputs))
        return ~(error <= tolerance)  # unlike `error > tolerance`, this is true of NaN
