"""Shared-memory tiles: K is taken in steps, so the space needed does not grow with K."""

from math import ceil

from numba import cuda, float32
from numpy import ndarray

from tilescope.kernels.ladder.edges import read  # X[row, col], or zero past X's edge

M, N, K = 4096, 4096, 4096
T = 32  # a block computes a T x T tile of C
SWAP = False  # True exchanges a thread's row and column within the tile
LAYOUT = "plain"  # how B's tile lies in shared memory: plain, transposed or padded

if LAYOUT == "padded":
    PADDED = T + 1  # an extra word in each row moves the next row along by one bank
BLOCK = (T * T, 1)
GRID = (ceil(N / T), ceil(M / T))


@cuda.jit
def tiled(A: ndarray, B: ndarray, C: ndarray, alpha: float, beta: float) -> None:
    As = cuda.shared.array((T, T), float32)
    if LAYOUT == "padded":
        Bs = cuda.shared.array((T, PADDED), float32)
    else:
        Bs = cuda.shared.array((T, T), float32)
    t = cuda.threadIdx.x
    if SWAP:  # a warp's lanes run down a column of C, so its accesses are not coalesced
        ty, tx = t % T, t // T
    else:
        ty, tx = t // T, t % T
    row = cuda.blockIdx.y * T + ty
    col = cuda.blockIdx.x * T + tx
    acc = float32(0)
    for k0 in range(0, K, T):
        As[ty, tx] = read(A, row, k0 + tx)
        if LAYOUT == "plain":  # Bs is row-major; "transposed" and "padded" store it by columns
            Bs[ty, tx] = read(B, k0 + ty, col)
        else:
            Bs[tx, ty] = read(B, k0 + ty, col)
        cuda.syncthreads()  # all loads land before any read
        for k in range(T):
            if LAYOUT == "plain":
                acc += As[ty, k] * Bs[k, tx]
            else:
                acc += As[ty, k] * Bs[tx, k]
        cuda.syncthreads()  # all reads end before the next load
    if row < M and col < N:
        C[row, col] = alpha * acc + beta * C[row, col]
