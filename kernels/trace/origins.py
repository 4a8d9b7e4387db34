"""Numbers the elements of A, then those of B, row by row.

A value keeps that number, its origin, through registers and shared memory. That is how the
picture knows which cell a product is for without a second copy of the kernel's indexing.
"""

from typing import Any

import numpy as np

from tilescope.kernels.shape import Shape
from tilescope.kernels.tree.binding import Role

NOWHERE = np.int32(-1)  # padding, a sum, or anything else that is a copy of no element


def of_matrix(role: Role, shape: Shape) -> np.ndarray | None:
    M, N, K = shape
    if role == "C":
        return None
    first, sides = (0, (M, K)) if role == "A" else (M * K, (K, N))
    return first + np.arange(sides[0] * sides[1], dtype=np.int32).reshape(sides)


def ks_in_a(origins: np.ndarray, shape: Shape) -> np.ndarray:
    """The column of each origin that is in A."""
    return origins[(origins >= 0) & (origins < shape.M * shape.K)] % shape.K


def part_of_cell(origin: Any, shape: Shape) -> np.ndarray:
    """Two factors' parts add up to their cell's place in C: A gives the row and B the column."""
    M, N, K = shape
    return np.where(origin < M * K, origin // K * N, (origin - M * K) % N)
