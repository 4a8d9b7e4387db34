"""Split-K across blocks: SPLITS blocks share one tile's K, and their sums are added in C."""

from numba import cuda, float32
from numpy import ndarray

from tilescope.kernels.ladder.parts import add_to_c, scale  # noqa: F401 (`scale` is launched first)
from tilescope.kernels.ladder.pipelined import ACROSS, DOWN, RESIDENT, STEPS, THREADS, sum_steps

M, N, K = 4096, 4096, 4096
BM, BN, BK = 128, 128, 8  # a block computes BM x BN of C, in steps of BK along K
TM, TN = 16, 8  # a thread computes TM x TN of C
LM = 4  # a warp's 32 lanes are arranged in LM rows
SPLITS = 4  # the blocks that share each tile, each with a part of K

PARTS = min(SPLITS, STEPS)  # each part needs at least one of the tile's K STEPS
BLOCK = (THREADS, 1)  # a thread for each TM x TN of the tile; RESIDENT such blocks fit an SM
GRID = (ACROSS, DOWN, PARTS)  # the tiles of C in each direction, and the blocks for each tile


@cuda.jit(launch_bounds=(THREADS, RESIDENT))
def split_k(A: ndarray, B: ndarray, C: ndarray, alpha: float) -> None:
    acc = cuda.local.array((TM, TN), float32, alignment=16)
    row0, col0, part = cuda.blockIdx.y * BM, cuda.blockIdx.x * BN, cuda.blockIdx.z
    first, stop = part * STEPS // PARTS, (part + 1) * STEPS // PARTS  # this block's K steps
    sum_steps(A, B, acc, row0, col0, first, stop)  # acc = the sums of those steps
    add_to_c(C, row0, col0, acc, alpha)  # atomically; `scale` has already done C *= beta
