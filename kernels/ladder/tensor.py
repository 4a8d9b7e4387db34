"""Matrix cores: a warp multiplies 16 x 16 of A by 16 x 8 of B at once. A and B are bf16."""

from numba import cuda, float32
from numpy import ndarray

from tilescope.kernels.ladder.cores import (
    bf16,
    commit_copies,
    copy_async,
    dynamic_array,
    load_fragments,
    load_transposed,
    mma,
    wait_for_copies,
)
from tilescope.kernels.ladder.pipelined import ACROSS, DOWN, RAGGED, THREADS, tile_of_block
from tilescope.kernels.ladder.wide import load2, store2

M, N, K = 4096, 4096, 4096
BM, BN, BK = 128, 128, 64  # a block computes BM x BN of C, in steps of BK along K
TM, TN = 8, 16  # a thread computes TM x TN of C
LAYOUT = "swizzled"  # how tiles lie in shared memory: plain, padded or swizzled
STAGES = 3  # shared buffers: one is read while copies fill the others
GROUP = 1  # consecutive blocks work through this many rows of tiles together

INPUTS = bf16  # the element type of A and B
WM, WN = 8 * TM, 4 * TN  # a warp's part of C; its lanes are arranged in 8 rows of 4
A_PIECES, B_PIECES, B_PAIRS = WM // 16, WN // 8, WN // 16  # a warp's mma operands, B's in pairs
if LAYOUT == "padded":
    A_ROW, B_ROW = BK + 8, BN + 8  # each row starts 16 bytes further along the banks
else:
    A_ROW, B_ROW = BK, BN  # the lengths of rows in shared memory
A_BYTES = 2 * STAGES * BM * A_ROW  # a bf16 value takes 2 bytes
SHARED_BYTES = A_BYTES + 2 * STAGES * BK * B_ROW
BLOCK = (THREADS, 1)  # one thread for each TM x TN cells of the block's tile
GRID = (ACROSS, DOWN)  # the tiles of C in each direction


@cuda.jit(device=True)
def column(y: int, x: int, length: int) -> int:
    """The column at which row y of a shared tile, `length` wide, keeps values x to x + 7."""
    if LAYOUT == "swizzled":  # permutes each row; "plain" and "padded" keep it in order
        span = min(length, 64)  # 64 values go once round the banks
        return x ^ (y * span // 64 * 8 % span)  # so eight rows use eight different sets of banks
    else:
        return x


@cuda.jit(device=True)
def copy8(line: ndarray, x: int, X: ndarray, row: int, col: int, n: int, ragged: bool) -> None:
    """Copies X[row + n, col] and the next 7 values to line[x]. `line` is a shared tile's row."""
    if not ragged or (X.shape[1] % 8 == 0 and row + n < X.shape[0] and col < X.shape[1]):
        copy_async(line, x, X[row:], (n, col))  # kept apart from row, n compiles to a fixed offset
    elif X.shape[1] % 8 == 0:  # all eight are past the edge
        for i in range(8):
            line[x + i] = bf16(0)
    else:  # X's rows do not start on 16 bytes
        for i in range(8):
            is_inside = row + n < X.shape[0] and col + i < X.shape[1]
            line[x + i] = X[row + n, col + i] if is_inside else bf16(0)


@cuda.jit(device=True)
def start_copies(
    A: ndarray, B: ndarray, As: ndarray, Bs: ndarray, row0: int, col0: int, k0: int
) -> None:
    """Starts this thread's copies of the tiles at k0, committed as one batch (empty past K)."""
    if k0 < K:  # if tiles overhang an edge (RAGGED), copy8 writes zeros past it
        y, x = divmod(8 * cuda.threadIdx.x, BK)
        for n in range(0, BM, 8 * THREADS // BK):
            if y + n < BM:
                copy8(As[y:][n], column(y + n, x, BK), A, row0 + y, k0 + x, n, RAGGED)
        y, x = divmod(8 * cuda.threadIdx.x, BN)
        for n in range(0, BK, 8 * THREADS // BN):
            if y + n < BK:
                copy8(Bs[y:][n], column(y + n, x, BN), B, k0 + y, col0 + x, n, RAGGED)
    commit_copies()


@cuda.jit(device=True)
def update2(
    C: ndarray, row: int, col: int, x: float, y: float, alpha: float, beta: float, ragged: bool
) -> None:
    """C = alpha * (x, y) + beta * C, for C[row, col] and the next cell."""
    rows_are_even = N % 2 == 0  # C's rows have an even length, so each pair starts on 8 bytes
    if not ragged or (row < M and col < N):
        if rows_are_even:
            old = load2(C, (row, col))
            store2(C, (row, col), (alpha * x + beta * old[0], alpha * y + beta * old[1]))
        else:
            C[row, col] = alpha * x + beta * C[row, col]
            if col + 1 < N:
                C[row, col + 1] = alpha * y + beta * C[row, col + 1]


@cuda.jit(device=True)
def pick(As: ndarray, Bs: ndarray, k: int, top: int, left: int, a: ndarray, b: ndarray) -> None:
    """Loads the warp's mma operands for 16 values of k, from shared memory into a and b."""
    y, x = cuda.threadIdx.x % 16, cuda.threadIdx.x % 32 // 16 * 8  # a lane addresses 8 values
    for i in range(A_PIECES):
        load_fragments(As[top + y :], (16 * i, column(y, k + x, BK)), a[i])
    for j in range(B_PAIRS):
        load_transposed(Bs[y:], (k, column(y, left + 16 * j + x, BN)), b[j])


@cuda.jit(device=True)
def multiply_pieces(a: ndarray, b: ndarray, acc: ndarray) -> None:
    for i in range(A_PIECES):
        for j in range(B_PIECES):
            mma(acc[i, j], a[i], b[j // 2, j % 2])  # 16 x 8 sums += 16 x 16 of A @ 16 x 8 of B


@cuda.jit(launch_bounds=(THREADS, 1))
def tensor(A: ndarray, B: ndarray, C: ndarray, alpha: float, beta: float) -> None:
    As = dynamic_array((STAGES, BM, A_ROW), bf16, 0)  # 0 bytes into dynamic shared memory
    Bs = dynamic_array((STAGES, BK, B_ROW), bf16, A_BYTES)
    a = cuda.local.array((2, A_PIECES, 8), bf16, alignment=16)
    b = cuda.local.array((2, B_PAIRS, 2, 4), bf16, alignment=16)
    acc = cuda.local.array((A_PIECES, B_PIECES, 4), float32, alignment=16)
    row0, col0 = tile_of_block()  # the first row and column of the block's tile
    warp, lane = divmod(cuda.threadIdx.x, 32)
    top, left = warp // (BN // WN) * WM, warp % (BN // WN) * WN  # the warp's first cell
    for i in range(A_PIECES):
        for j in range(B_PIECES):
            for n in range(4):
                acc[i, j, n] = 0
    for n in range(STAGES - 1):
        start_copies(A, B, As[n], Bs[n], row0, col0, n * BK)
    wait_for_copies(STAGES - 2)  # until at most this many batches are unfinished
    cuda.syncthreads()
    pick(As[0], Bs[0], 0, top, left, a[0], b[0])
    now, spare = 0, STAGES - 1  # the stage to read, and the stage to fill
    for k0 in range(BK, K, BK):
        start_copies(A, B, As[spare], Bs[spare], row0, col0, k0 + (STAGES - 2) * BK)
        for n in range(1, BK // 16):  # load the next 16 values of k, multiply the previous 16
            pick(As[now], Bs[now], 16 * n, top, left, a[n % 2], b[n % 2])
            multiply_pieces(a[1 - n % 2], b[1 - n % 2], acc)
        wait_for_copies(STAGES - 2)  # this thread's copies to the next stage have landed
        cuda.syncthreads()  # so have every thread's, and this stage is free
        spare = now
        now = now + 1 if now + 1 < STAGES else 0
        pick(As[now], Bs[now], 0, top, left, a[0], b[0])
        multiply_pieces(a[1], b[1], acc)
    for n in range(1, BK // 16):  # the last step, with nothing left to copy
        pick(As[now], Bs[now], 16 * n, top, left, a[n % 2], b[n % 2])
        multiply_pieces(a[1 - n % 2], b[1 - n % 2], acc)
    multiply_pieces(a[1], b[1], acc)
    for i in range(A_PIECES):  # of each 16 x 8 piece, a lane has two pairs, 8 rows apart
        for j in range(B_PIECES):
            row, col = row0 + top + 16 * i + lane // 4, col0 + left + 8 * j + lane % 4 * 2
            update2(C, row, col, acc[i, j, 0], acc[i, j, 1], alpha, beta, RAGGED)
            update2(C, row + 8, col, acc[i, j, 2], acc[i, j, 3], alpha, beta, RAGGED)
