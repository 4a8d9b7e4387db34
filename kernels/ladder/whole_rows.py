"""A block keeps its whole rows of A and columns of B in shared memory, while they fit."""

from math import ceil

from numba import cuda, float32
from numpy import ndarray

from tilescope.kernels.ladder.edges import read  # X[row, col], or zero past X's edge

M, N, K = 4096, 4096, 256
T = 16  # a block computes a T x T tile of C
SWAP = False  # True exchanges a thread's row and column within the tile

BLOCK = (T * T, 1)
GRID = (ceil(N / T), ceil(M / T))


@cuda.jit
def whole_rows(A: ndarray, B: ndarray, C: ndarray, alpha: float, beta: float) -> None:
    As = cuda.shared.array((T, K), float32)
    Bs = cuda.shared.array((K, T), float32)
    t = cuda.threadIdx.x
    if SWAP:  # a warp's lanes run down a column of C, so its accesses are not coalesced
        ty, tx = t % T, t // T
    else:
        ty, tx = t // T, t % T
    row = cuda.blockIdx.y * T + ty
    col = cuda.blockIdx.x * T + tx
    for k in range(tx, K, T):
        As[ty, k] = read(A, row, k)
    for k in range(ty, K, T):
        Bs[k, tx] = read(B, k, col)
    cuda.syncthreads()  # all loads land before any read
    acc = float32(0)
    for k in range(K):
        acc += As[ty, k] * Bs[k, tx]
    if row < M and col < N:
        C[row, col] = alpha * acc + beta * C[row, col]
