"""Reading ahead at both levels: the next tiles, and the next k's values, travel meanwhile."""

from math import ceil

from numba import cuda, float32
from numpy import ndarray

from tilescope.kernels.ladder.buffered import fetch, stash
from tilescope.kernels.ladder.edges import update4
from tilescope.kernels.ladder.wide import load4, store4

M, N, K = 4096, 4096, 4096
BM, BN, BK = 128, 128, 8
TM, TN = 16, 8
LM = 4
GROUP = 1

LN = 32 // LM  # the lanes of a warp stand LM down by LN across
WM, WN = LM * TM, LN * TN
RAGGED = M % BM != 0 or N % BN != 0 or K % BK != 0
THREADS = (BM // TM) * (BN // TN)
REGISTERS = 64 if TM * TN <= 16 else 128 if TM * TN <= 64 else 256  # a thread's allowance
RESIDENT = max(1, 65536 // (REGISTERS * max(THREADS, 32)))
A_LOADS, B_LOADS = ceil(BM * BK / (4 * THREADS)), ceil(BK * BN / (4 * THREADS))
PADDED, LOADS, PICKED = BM + 4, A_LOADS + B_LOADS, TM + TN  # the sides of arrays
STEPS = ceil(K / BK)
ACROSS, DOWN = ceil(N / BN), ceil(M / BM)
BLOCK = (THREADS, 1)
GRID = (ACROSS, DOWN)


@cuda.jit(device=True)
def tile_of_block() -> tuple:
    """Blocks that start together take GROUP rows of tiles, so they share more of B in L2."""
    if GROUP == 1:
        return cuda.blockIdx.y * BM, cuda.blockIdx.x * BN
    else:
        top = cuda.blockIdx.y // GROUP * GROUP
        place = cuda.blockIdx.y % GROUP * ACROSS + cuda.blockIdx.x
        across, down = divmod(place, min(GROUP, DOWN - top))
        return (top + down) * BM, across * BN


@cuda.jit(device=True)
def pick(As: ndarray, Bs: ndarray, k: int, ty: int, tx: int, ab: ndarray) -> None:
    """This thread's TM values of A and TN values of B at one k, into registers."""
    for i in range(0, TM, 4):
        store4(ab, i, load4(As, (k, ty + i * LM)))
    for j in range(0, TN, 4):
        store4(ab, TM + j, load4(Bs, (k, tx + j * LN)))


@cuda.jit(device=True)
def outer_product(ab: ndarray, acc: ndarray) -> None:
    """Snakes along the rows, so that each product shares a register with the last."""
    for i in range(TM):
        for n in range(TN):
            j = n if i % 2 else TN - 1 - n
            acc[i, j] += ab[i] * ab[TM + j]


@cuda.jit(device=True)
def place_in_tile() -> tuple:
    """Of the thread's first cell. Twins read the same words of B, which halves its passes."""
    t = cuda.threadIdx.x
    wy, wx = divmod(t // 32, BN // WN)
    pair_of_rows, which_twin = t % 32 // (2 * LN), t % 2  # lanes 0 and 1 are twins, and so on
    ly, lx = pair_of_rows * 2 + which_twin, t % (2 * LN) // 2
    return wy * WM + ly * 4, wx * WN + lx * 4


@cuda.jit(device=True)
def sum_steps(
    A: ndarray, B: ndarray, acc: ndarray, row0: int, col0: int, first: int, stop: int
) -> None:
    """The main loop, over these K steps of one tile."""
    As = cuda.shared.array((2, BK, PADDED), float32, alignment=16)
    Bs = cuda.shared.array((2, BK, BN), float32, alignment=16)
    held = cuda.local.array((LOADS, 4), float32, alignment=16)
    ab = cuda.local.array((2, PICKED), float32, alignment=16)
    ty, tx = place_in_tile()
    for i in range(TM):
        for j in range(TN):
            acc[i, j] = 0
    fetch(A, B, held, row0, col0, first * BK)
    stash(held, As[0], Bs[0])
    cuda.syncthreads()
    pick(As[0], Bs[0], 0, ty, tx, ab[0])
    new = 0
    for step in range(first + 1, stop):
        old, new = new, 1 - new
        fetch(A, B, held, row0, col0, step * BK)
        for k in range(1, BK):  # pick k, multiply k - 1
            pick(As[old], Bs[old], k, ty, tx, ab[k % 2])
            outer_product(ab[1 - k % 2], acc)
        stash(held, As[new], Bs[new])
        cuda.syncthreads()  # new is full, and old is free
        pick(As[new], Bs[new], 0, ty, tx, ab[0])
        outer_product(ab[1], acc)
    last = (stop - first - 1) % 2
    for k in range(1, BK):  # nothing is left to fetch
        pick(As[last], Bs[last], k, ty, tx, ab[k % 2])
        outer_product(ab[1 - k % 2], acc)
    outer_product(ab[1], acc)


@cuda.jit(launch_bounds=(THREADS, RESIDENT))
def pipelined(A: ndarray, B: ndarray, C: ndarray, alpha: float, beta: float) -> None:
    acc = cuda.local.array((TM, TN), float32, alignment=16)
    row0, col0 = tile_of_block()
    sum_steps(A, B, acc, row0, col0, 0, STEPS)
    ty, tx = place_in_tile()
    for i in range(TM):
        for j in range(0, TN, 4):
            row = row0 + ty + i // 4 * 4 * LM + i % 4
            col = col0 + tx + j * LN
            update4(C, row, col, load4(acc, (i, j)), alpha, beta)
