"""A deliberate race, which lesson 6 traces: the tiles are read with no wait for their copies.

It has one warp and one buffer, so that the copy, the barrier and the read fit on a slide together.
"""

from numba import cuda, float32
from numpy import ndarray

from tilescope.kernels.ladder.cores import (
    bf16,
    commit_copies,
    copy_async,
    load_fragments,
    load_transposed,
    mma,
)

M, N, K = 16, 16, 32
PADDED = 24  # the length of a shared row; 16 would cause bank conflicts
INPUTS = bf16
SHARED_BYTES = 0
BLOCK = (32, 1)
GRID = (1, 1)


@cuda.jit
def no_wait(A: ndarray, B: ndarray, C: ndarray) -> None:
    As = cuda.shared.array((16, PADDED), bf16, alignment=16)
    Bs = cuda.shared.array((16, PADDED), bf16, alignment=16)
    a = cuda.local.array(8, bf16, alignment=16)
    b = cuda.local.array((2, 4), bf16, alignment=16)
    acc = cuda.local.array((2, 4), float32, alignment=16)
    lane = cuda.threadIdx.x
    y, x = lane % 16, lane // 16 * 8
    for j in range(2):
        for n in range(4):
            acc[j, n] = 0
    for k0 in range(0, K, 16):
        copy_async(As, (y, x), A, (y, k0 + x))
        copy_async(Bs, (y, x), B, (k0 + y, x))
        commit_copies()
        # wait_for_copies(0)
        cuda.syncthreads()
        load_fragments(As, (y, x), a)
        load_transposed(Bs, (y, x), b)
        for j in range(2):
            mma(acc[j], a, b[j])
        cuda.syncthreads()
    for j in range(2):
        for n in range(4):
            C[lane // 4 + n // 2 * 8, 8 * j + lane % 4 * 2 + n % 2] = acc[j, n]
