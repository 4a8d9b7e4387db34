"""Origins: numbers that say which element of A (M x K) or B (K x N) a traced value is a copy of.

The origin of A[i, k] is i * K + k, and that of B[k, j] is M * K + k * N + j. The tracer keeps a
value's origin with it through registers and shared memory. From the origins of a product's two
factors, the animation can tell which cell of C the product belongs to, whatever the kernel's
indexing is.
"""

from typing import Any

import numpy as np

from ..shape import Shape
from ..tree.problem import Role

NOWHERE = np.int32(-1)  # the origin of any value that is not a copy, such as a sum or a 0


def of_matrix(role: Role, shape: Shape) -> np.ndarray | None:
    """Returns the origin of each element of A or B, or None for C, whose elements have none."""
    if role == "C":
        return None
    first_origin = 0 if role == "A" else shape.M * shape.K
    rows, cols = shape.of(role)
    return first_origin + np.arange(rows * cols, dtype=np.int32).reshape(rows, cols)


def ks_in_a(origins: np.ndarray, shape: Shape) -> np.ndarray:
    """Returns the k of each origin that is an element A[i, k]. Other origins are left out."""
    is_in_a = (origins >= 0) & (origins < shape.M * shape.K)
    return origins[is_in_a] % shape.K


def part_of_cell(origin: Any, shape: Shape) -> np.ndarray:
    """Returns i * N for the origin of A[i, k], and j for the origin of B[k, j].

    Adding the results for a product's two factors gives i * N + j, the flat index of the cell
    C[i, j] that the product belongs to. `origin` is one origin or an array of them.
    """
    M, N, K = shape
    is_in_a = origin < M * K
    row_of_a = origin // K
    column_of_b = (origin - M * K) % N
    return np.where(is_in_a, row_of_a * N, column_of_b)
