"""One thread per element of C, in a flat block: quotient and remainder give the position."""

from math import ceil

from numba import cuda, float32
from numpy import ndarray

M, N, K = 4096, 4096, 4096
T = 32  # a block computes a T x T tile of C
SWAP = False  # True exchanges a thread's row and column within the tile

BLOCK = (T * T, 1)
GRID = (ceil(N / T), ceil(M / T))


@cuda.jit
def flat(A: ndarray, B: ndarray, C: ndarray, alpha: float, beta: float) -> None:
    t = cuda.threadIdx.x
    if SWAP:  # a warp's lanes run down a column of C, so its accesses are not coalesced
        row = cuda.blockIdx.y * T + t % T
        col = cuda.blockIdx.x * T + t // T
    else:
        row = cuda.blockIdx.y * T + t // T
        col = cuda.blockIdx.x * T + t % T
    if row < M and col < N:
        acc = float32(0)
        for k in range(K):
            acc += A[row, k] * B[k, col]
        C[row, col] = alpha * acc + beta * C[row, col]
