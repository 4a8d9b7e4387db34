"""One thread per element of C, in a 2D block."""

from math import ceil

from numba import cuda, float32
from numpy import ndarray

M, N, K = 4096, 4096, 4096
T = 32  # a block computes a T x T tile of C
SWAP = False  # True exchanges a thread's row and column within the tile

BLOCK = (T, T)
GRID = (ceil(N / T), ceil(M / T))


@cuda.jit
def block2d(A: ndarray, B: ndarray, C: ndarray, alpha: float, beta: float) -> None:
    x, y = cuda.threadIdx.x, cuda.threadIdx.y
    if SWAP:  # a warp's lanes run down a column of C, so its accesses are not coalesced
        row = cuda.blockIdx.y * T + x
        col = cuda.blockIdx.x * T + y
    else:
        row = cuda.blockIdx.y * T + y
        col = cuda.blockIdx.x * T + x
    if row < M and col < N:
        acc = float32(0)
        for k in range(K):
            acc += A[row, k] * B[k, col]
        C[row, col] = alpha * acc + beta * C[row, col]
