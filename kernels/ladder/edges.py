"""Device functions for accesses that may lie past a matrix's edge. Other kernels import them."""

from numba import cuda, float32
from numpy import ndarray

from tilescope.kernels.ladder.wide import load4, store4


@cuda.jit(device=True)
def read(X: ndarray, row: int, col: int, ragged: bool = True) -> float:
    """X[row, col], or zero past the edge. `ragged` is False if no tile overhangs an edge."""
    if not ragged or (row < X.shape[0] and col < X.shape[1]):
        return X[row, col]
    return float32(0)


@cuda.jit(device=True)
def read4(X: ndarray, row: int, col: int, ragged: bool) -> tuple:
    """X[row, col] and the next three, with zeros past the edge. `col` must be a multiple of 4."""
    if not ragged:  # no tile overhangs an edge
        return load4(X, (row, col))
    if X.shape[1] % 4 != 0:  # rows do not all start on 16 bytes, which load4's one access needs
        x, y = read(X, row, col), read(X, row, col + 1)
        return x, y, read(X, row, col + 2), read(X, row, col + 3)
    if row < X.shape[0] and col < X.shape[1]:
        return load4(X, (row, col))
    return float32(0), float32(0), float32(0), float32(0)


@cuda.jit(device=True)
def update4(C: ndarray, row: int, col: int, sums: tuple, alpha: float, beta: float) -> None:
    """C = alpha * sums + beta * C, for the four cells from C[row, col] on. 4 must divide `col`."""
    if row < C.shape[0] and col < C.shape[1]:
        old = read4(C, row, col, True)
        x, y = alpha * sums[0] + beta * old[0], alpha * sums[1] + beta * old[1]
        z, w = alpha * sums[2] + beta * old[2], alpha * sums[3] + beta * old[3]
        if C.shape[1] % 4 == 0:
            store4(C, (row, col), (x, y, z, w))
        else:
            C[row, col] = x
            if col + 1 < C.shape[1]:
                C[row, col + 1] = y
            if col + 2 < C.shape[1]:
                C[row, col + 2] = z
            if col + 3 < C.shape[1]:
                C[row, col + 3] = w
