"""Origins, which tell what element of A or B a value is a copy of.

The elements of A and then those of B are numbered row by row, and an element's number is its
origin. A value keeps its origin through registers and shared memory. That is how the picture knows
which cell a product is for without a second copy of the kernel's indexing.
"""

from typing import Any

import numpy as np

from ..shape import Shape
from ..tree.problem import Role

NOWHERE = np.int32(-1)  # the origin of padding, a sum, or anything else that copies no element


def of_matrix(role: Role, shape: Shape) -> np.ndarray | None:
    """Returns the origin of each element of A or B, or None for C, whose elements have none."""
    if role == "C":
        return None
    first = 0 if role == "A" else shape.M * shape.K
    rows, cols = shape.of(role)
    return first + np.arange(rows * cols, dtype=np.int32).reshape(rows, cols)


def ks_in_a(origins: np.ndarray, shape: Shape) -> np.ndarray:
    """Returns k, the column, for each of the origins that lies in A."""
    return origins[(origins >= 0) & (origins < shape.M * shape.K)] % shape.K


def part_of_cell(origin: Any, shape: Shape) -> np.ndarray:
    """Returns a factor's part of the flat index, i * N + j, of the cell of C that it is for.

    The part is i * N for A[i, k] and j for B[k, j], so two factors' parts add up to the index.
    `origin` is one origin or an array of them.
    """
    M, N, K = shape
    return np.where(origin < M * K, origin // K * N, (origin - M * K) % N)
