"""What split-K and Stream-K have in common: each block sums a part of K, and adds that to C."""

from math import ceil

from numba import cuda
from numpy import ndarray

from tilescope.kernels.ladder.pipelined import LM, LN, TM, TN, M, N, place_in_tile
from tilescope.kernels.ladder.wide import add4, load4

SCALE_BLOCK = (32, 8)  # the block and the grid with which `scale` is launched
SCALE_GRID = (ceil(N / 32), ceil(M / 8))


@cuda.jit
def scale(C: ndarray, beta: float) -> None:
    """C *= beta. It is launched first, since a tile's blocks add to C in no fixed order."""
    col, row = cuda.grid(2)
    if row < M and col < N:
        C[row, col] *= beta


@cuda.jit(device=True)
def add_to_c(C: ndarray, row0: int, col0: int, acc: ndarray, alpha: float) -> None:
    """Adds alpha * acc to the tile at (row0, col0): atomically, since other blocks do so too."""
    ty, tx = place_in_tile()  # the thread's first cell
    for i in range(TM):  # the thread has TM x TN cells, in pieces of 4 x 4
        for j in range(0, TN, 4):
            row = row0 + ty + i // 4 * 4 * LM + i % 4  # a thread's 4-row pieces are 4 * LM apart
            col = col0 + tx + j * LN  # a warp's lanes are arranged in LM rows of LN
            if row < M and col < N:
                if C.shape[1] % 4 == 0:  # every row starts on 16 bytes, so add four at once
                    s = load4(acc, (i, j))
                    add4(C, (row, col), (alpha * s[0], alpha * s[1], alpha * s[2], alpha * s[3]))
                else:
                    for n in range(4):
                        if col + n < N:
                            cuda.atomic.add(C, (row, col + n), alpha * acc[i, j + n])
