"""Double buffering: the next tiles load while the current ones multiply. One barrier a step."""

from math import ceil

from numba import cuda, float32
from numpy import ndarray

from tilescope.kernels.ladder.edges import read4, update4  # for four cells, up to an edge
from tilescope.kernels.ladder.warp import LN, PADDED, RAGGED, RESIDENT, THREADS, WM, WN
from tilescope.kernels.ladder.wide import load4, store4

M, N, K = 4096, 4096, 4096
BM, BN, BK = 128, 128, 8  # a block computes BM x BN of C, in steps of BK along K
TM, TN = 8, 8  # a thread computes TM x TN of C
LM = 4  # a warp's 32 lanes are arranged in LM rows

A_LOADS, B_LOADS = ceil(BM * BK / (4 * THREADS)), ceil(BK * BN / (4 * THREADS))  # 4 floats each
LOADS = A_LOADS + B_LOADS  # a thread's 16-byte loads in one K step
BLOCK = (THREADS, 1)  # a thread for each TM x TN of the tile; RESIDENT such blocks fit an SM
GRID = (ceil(N / BN), ceil(M / BM))


@cuda.jit(device=True)
def fetch(A: ndarray, B: ndarray, held: ndarray, row0: int, col0: int, k0: int) -> None:
    """Loads this thread's share of the tiles of A and B at k0 into its registers, `held`."""
    for n in range(A_LOADS):  # if tiles overhang an edge (RAGGED), read4 gives zeros past it
        y, x = divmod(4 * (cuda.threadIdx.x + n * THREADS), BK)
        if y < BM:
            store4(held, (n, 0), read4(A, row0 + y, k0 + x, RAGGED))
    for n in range(B_LOADS):
        y, x = divmod(4 * (cuda.threadIdx.x + n * THREADS), BN)
        if y < BK:
            store4(held, (A_LOADS + n, 0), read4(B, k0 + y, col0 + x, RAGGED))


@cuda.jit(device=True)
def stash(held: ndarray, As: ndarray, Bs: ndarray) -> None:
    """Stores the values in `held` to one shared buffer. A is transposed on the way."""
    for n in range(A_LOADS):
        y, x = divmod(4 * (cuda.threadIdx.x + n * THREADS), BK)
        if y < BM:
            for i in range(4):
                As[x + i, y] = held[n, i]
    for n in range(B_LOADS):
        y, x = divmod(4 * (cuda.threadIdx.x + n * THREADS), BN)
        if y < BK:
            store4(Bs, (y, x), load4(held, (A_LOADS + n, 0)))


@cuda.jit(launch_bounds=(THREADS, RESIDENT))
def buffered(A: ndarray, B: ndarray, C: ndarray, alpha: float, beta: float) -> None:
    As = cuda.shared.array((2, BK, PADDED), float32, alignment=16)  # PADDED is BM + 4
    Bs = cuda.shared.array((2, BK, BN), float32, alignment=16)
    held = cuda.local.array((LOADS, 4), float32, alignment=16)
    a = cuda.local.array(TM, float32, alignment=16)
    b = cuda.local.array(TN, float32, alignment=16)
    acc = cuda.local.array((TM, TN), float32, alignment=16)
    t = cuda.threadIdx.x
    row0, col0 = cuda.blockIdx.y * BM, cuda.blockIdx.x * BN
    wy, wx = divmod(t // 32, BN // WN)  # the warp's place in the block; it computes WM x WN
    ly, lx = divmod(t % 32, LN)  # the lane's place among the warp's LM rows of LN lanes
    ty, tx = wy * WM + ly * 4, wx * WN + lx * 4  # the first cell of the thread's 4 x 4 pieces
    for i in range(TM):
        for j in range(TN):
            acc[i, j] = 0
    fetch(A, B, held, row0, col0, 0)
    for k0 in range(0, K, BK):
        now = k0 // BK % 2  # this step's buffer
        stash(held, As[now], Bs[now])  # slower threads may still be reading the other buffer
        cuda.syncthreads()  # all loads land before any read
        if k0 + BK < K:
            fetch(A, B, held, row0, col0, k0 + BK)  # in flight during the loop below
        for k in range(BK):
            for i in range(0, TM, 4):
                store4(a, i, load4(As, (now, k, ty + i * LM)))
            for j in range(0, TN, 4):
                store4(b, j, load4(Bs, (now, k, tx + j * LN)))
            for i in range(TM):
                for j in range(TN):
                    acc[i, j] += a[i] * b[j]
    for i in range(TM):
        for j in range(0, TN, 4):
            row = row0 + ty + i // 4 * 4 * LM + i % 4  # a thread's 4-row pieces are 4 * LM apart
            col = col0 + tx + j * LN
            update4(C, row, col, load4(acc, (i, j)), alpha, beta)
