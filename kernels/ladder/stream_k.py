"""Stream-K: just enough blocks to fill the GPU, which share all the tiles' K steps evenly."""

from math import ceil

from numba import cuda, float32
from numpy import ndarray

from tilescope.kernels.ladder.parts import add_to_c, scale  # noqa: F401 (`scale` is launched first)
from tilescope.kernels.ladder.pipelined import ACROSS, DOWN, RESIDENT, STEPS, THREADS, sum_steps

M, N, K = 4096, 4096, 4096
BM, BN, BK = 128, 128, 8  # a block computes BM x BN of C, in steps of BK along K
TM, TN = 16, 8  # a thread computes TM x TN of C
LM = 4  # a warp's 32 lanes are arranged in LM rows
SMS, PER_SM = 132, 2  # the GPU's SMs, and how many blocks to launch for each

ALL_STEPS = ACROSS * DOWN * STEPS  # C has ACROSS x DOWN tiles, each of STEPS steps along K
RUN = ceil(ALL_STEPS / (SMS * PER_SM))  # a block's run of steps, counted tile after tile
BLOCK = (THREADS, 1)  # a thread per TM x TN cells; an SM can hold RESIDENT >= PER_SM blocks
GRID = (ceil(ALL_STEPS / RUN), 1)


@cuda.jit(launch_bounds=(THREADS, RESIDENT))
def stream_k(A: ndarray, B: ndarray, C: ndarray, alpha: float) -> None:
    acc = cuda.local.array((TM, TN), float32, alignment=16)
    start = cuda.blockIdx.x * RUN
    end = min(start + RUN, ALL_STEPS)
    for tile in range(start // STEPS, (end - 1) // STEPS + 1):  # each tile that the run touches
        row0, col0 = tile // ACROSS * BM, tile % ACROSS * BN
        first, stop = max(start - tile * STEPS, 0), min(end - tile * STEPS, STEPS)
        sum_steps(A, B, acc, row0, col0, first, stop)  # acc = the sums of this tile's steps
        cuda.syncthreads()  # all reads end before the next tile's first load
        add_to_c(C, row0, col0, acc, alpha)  # atomically; `scale` has already done C *= beta
