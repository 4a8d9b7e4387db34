"""The simplest split-K: shared-memory tiles, with a tile's K steps cut among SPLITS blocks."""

from math import ceil

from numba import cuda, float32
from numpy import ndarray

from tilescope.kernels.ladder.edges import read  # X[row, col], or zero past X's edge
from tilescope.kernels.ladder.parts import scale  # noqa: F401 (a kernel that is launched first)

M, N, K = 4096, 4096, 4096
T = 32  # a block computes a T x T tile of C
SPLITS = 2  # the blocks that share each tile, each with a part of K

STEPS = ceil(K / T)  # the K steps of one tile
PARTS = min(SPLITS, STEPS)  # each part needs at least one K step
BLOCK = (T * T, 1)
GRID = (ceil(N / T), ceil(M / T), PARTS)


@cuda.jit
def tiled_split(A: ndarray, B: ndarray, C: ndarray, alpha: float) -> None:
    As = cuda.shared.array((T, T), float32)
    Bs = cuda.shared.array((T, T), float32)
    ty, tx = divmod(cuda.threadIdx.x, T)
    row, col = cuda.blockIdx.y * T + ty, cuda.blockIdx.x * T + tx
    part = cuda.blockIdx.z
    acc = float32(0)
    for step in range(part * STEPS // PARTS, (part + 1) * STEPS // PARTS):
        As[ty, tx] = read(A, row, step * T + tx)
        Bs[ty, tx] = read(B, step * T + ty, col)
        cuda.syncthreads()  # all loads land before any read
        for k in range(T):
            acc += As[ty, k] * Bs[k, tx]
        cuda.syncthreads()  # all reads end before the next load
    if row < M and col < N:
        cuda.atomic.add(C, (row, col), alpha * acc)  # `scale` has already done C *= beta
