"""Prefetching at both levels: the next tiles from global memory, and the next k from shared."""

from math import ceil

from numba import cuda, float32
from numpy import ndarray

from tilescope.kernels.ladder.buffered import fetch, stash  # global -> registers -> shared
from tilescope.kernels.ladder.edges import update4  # C = alpha * sums + beta * C, for four cells
from tilescope.kernels.ladder.wide import load4, store4

M, N, K = 4096, 4096, 4096
BM, BN, BK = 128, 128, 8  # a block computes BM x BN of C, in steps of BK along K
TM, TN = 16, 8  # a thread computes TM x TN of C
LM = 4  # a warp's 32 lanes are arranged in LM rows
GROUP = 1  # consecutive blocks work through this many rows of tiles together

LN = 32 // LM  # a warp's lanes are arranged in LM rows of LN
WM, WN = LM * TM, LN * TN  # a warp computes WM x WN of C
RAGGED = M % BM != 0 or N % BN != 0 or K % BK != 0  # whether tiles overhang an edge
THREADS = (BM // TM) * (BN // TN)
REGISTERS = 64 if TM * TN <= 16 else 128 if TM * TN <= 64 else 256  # allowed per thread
RESIDENT = max(1, 65536 // (REGISTERS * max(THREADS, 32)))  # blocks in an SM's 65,536 registers
A_LOADS, B_LOADS = ceil(BM * BK / (4 * THREADS)), ceil(BK * BN / (4 * THREADS))  # 4 floats each
PADDED, LOADS, PICKED = BM + 4, A_LOADS + B_LOADS, TM + TN  # the sizes of As, held and ab
STEPS = ceil(K / BK)  # the K steps of one tile
ACROSS, DOWN = ceil(N / BN), ceil(M / BM)  # the tiles of C in each direction
BLOCK = (THREADS, 1)
GRID = (ACROSS, DOWN)


@cuda.jit(device=True)
def tile_of_block() -> tuple:
    """The first row and column of this block's tile. Rows of tiles in a GROUP reuse B from L2."""
    if GROUP == 1:  # blocks take the tiles row by row; otherwise, GROUP rows at a time
        return cuda.blockIdx.y * BM, cuda.blockIdx.x * BN
    else:
        top = cuda.blockIdx.y // GROUP * GROUP  # the group's first row of tiles
        place = cuda.blockIdx.y % GROUP * ACROSS + cuda.blockIdx.x  # within the group
        across, down = divmod(place, min(GROUP, DOWN - top))  # column by column
        return (top + down) * BM, across * BN


@cuda.jit(device=True)
def pick(As: ndarray, Bs: ndarray, k: int, ty: int, tx: int, ab: ndarray) -> None:
    """Loads this thread's TM values of A, then TN values of B, at one k into registers, `ab`."""
    for i in range(0, TM, 4):
        store4(ab, i, load4(As, (k, ty + i * LM)))
    for j in range(0, TN, 4):
        store4(ab, TM + j, load4(Bs, (k, tx + j * LN)))


@cuda.jit(device=True)
def outer_product(ab: ndarray, acc: ndarray) -> None:
    """acc += a x b, both in `ab`. Rows zigzag, so each product reuses a previous operand."""
    for i in range(TM):
        for n in range(TN):
            j = n if i % 2 else TN - 1 - n
            acc[i, j] += ab[i] * ab[TM + j]


@cuda.jit(device=True)
def place_in_tile() -> tuple:
    """The thread's first cell. Adjacent lanes, or twins, read the same B, to halve the reads."""
    t = cuda.threadIdx.x
    wy, wx = divmod(t // 32, BN // WN)  # the warp's place in the block
    pair_of_rows, which_twin = t % 32 // (2 * LN), t % 2  # lanes 0 and 1 are twins, and so on
    ly, lx = pair_of_rows * 2 + which_twin, t % (2 * LN) // 2  # the lane's place in the warp
    return wy * WM + ly * 4, wx * WN + lx * 4


@cuda.jit(device=True)
def sum_steps(
    A: ndarray, B: ndarray, acc: ndarray, row0: int, col0: int, first: int, stop: int
) -> None:
    """Sums the K steps from `first` up to `stop` into acc, for the tile at (row0, col0)."""
    As = cuda.shared.array((2, BK, PADDED), float32, alignment=16)
    Bs = cuda.shared.array((2, BK, BN), float32, alignment=16)
    held = cuda.local.array((LOADS, 4), float32, alignment=16)  # the next tiles, in transit
    ab = cuda.local.array((2, PICKED), float32, alignment=16)  # the operands of two values of k
    ty, tx = place_in_tile()
    for i in range(TM):
        for j in range(TN):
            acc[i, j] = 0
    fetch(A, B, held, row0, col0, first * BK)  # from global memory to registers
    stash(held, As[0], Bs[0])  # from registers to shared memory
    cuda.syncthreads()
    pick(As[0], Bs[0], 0, ty, tx, ab[0])
    new = 0  # the shared buffer that was filled last
    for step in range(first + 1, stop):
        old, new = new, 1 - new
        fetch(A, B, held, row0, col0, step * BK)
        for k in range(1, BK):  # load the operands of k while multiplying those of k - 1
            pick(As[old], Bs[old], k, ty, tx, ab[k % 2])
            outer_product(ab[1 - k % 2], acc)
        stash(held, As[new], Bs[new])
        cuda.syncthreads()  # the new buffer is full, and the old one is free
        pick(As[new], Bs[new], 0, ty, tx, ab[0])
        outer_product(ab[1], acc)  # the old buffer's last k
    last = (stop - first - 1) % 2  # the buffer that holds the last step
    for k in range(1, BK):  # the last step, with nothing left to fetch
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
            row = row0 + ty + i // 4 * 4 * LM + i % 4  # a thread's 4-row pieces are 4 * LM apart
            col = col0 + tx + j * LN
            update4(C, row, col, load4(acc, (i, j)), alpha, beta)
