"""Warp tiles: a warp owns WM x WN of C, and its lanes read neighbouring shared words."""

from math import ceil

from numba import cuda, float32
from numpy import ndarray

from tilescope.kernels.ladder.edges import read4, update4  # for four cells, up to an edge
from tilescope.kernels.ladder.wide import load4, store4

M, N, K = 4096, 4096, 4096
BM, BN, BK = 128, 128, 16  # a block computes BM x BN of C, in steps of BK along K
TM, TN = 8, 8  # a thread computes TM x TN of C
LM = 4  # a warp's 32 lanes are arranged in LM rows

LN = 32 // LM  # a warp's lanes are arranged in LM rows of LN
WM, WN = LM * TM, LN * TN  # a warp computes WM x WN of C
RAGGED = M % BM != 0 or N % BN != 0 or K % BK != 0  # whether tiles overhang an edge
THREADS = (BM // TM) * (BN // TN)
REGISTERS = 64 if TM * TN <= 16 else 128 if TM * TN <= 64 else 256  # allowed per thread
RESIDENT = max(1, 65536 // (REGISTERS * max(THREADS, 32)))  # blocks in an SM's 65,536 registers
PADDED = BM + 4  # padding spreads the transposing stores over the banks
BLOCK = (THREADS, 1)
GRID = (ceil(N / BN), ceil(M / BM))


@cuda.jit(launch_bounds=(THREADS, RESIDENT))
def warp(A: ndarray, B: ndarray, C: ndarray, alpha: float, beta: float) -> None:
    As = cuda.shared.array((BK, PADDED), float32, alignment=16)
    Bs = cuda.shared.array((BK, BN), float32, alignment=16)
    a = cuda.local.array(TM, float32, alignment=16)
    b = cuda.local.array(TN, float32, alignment=16)
    acc = cuda.local.array((TM, TN), float32, alignment=16)
    t = cuda.threadIdx.x
    row0, col0 = cuda.blockIdx.y * BM, cuda.blockIdx.x * BN
    wy, wx = divmod(t // 32, BN // WN)  # the warp's place in the block
    ly, lx = divmod(t % 32, LN)  # the lane's place in the warp
    # A thread's cells are 4 x 4 pieces, spread over its warp's tile. (ty, tx) is its first cell.
    ty, tx = wy * WM + ly * 4, wx * WN + lx * 4
    for i in range(TM):
        for j in range(TN):
            acc[i, j] = 0
    for k0 in range(0, K, BK):
        # A thread loads at (y, x) but computes at (ty, tx).
        for n in range(0, BM * BK, 4 * THREADS):
            y, x = divmod(4 * t + n, BK)
            if y < BM:
                four = read4(A, row0 + y, k0 + x, RAGGED)
                for i in range(4):
                    As[x + i, y] = four[i]
        for n in range(0, BK * BN, 4 * THREADS):
            y, x = divmod(4 * t + n, BN)
            if y < BK:
                four = read4(B, k0 + y, col0 + x, RAGGED)
                store4(Bs, (y, x), four)
        cuda.syncthreads()  # all loads land before any read
        for k in range(BK):
            for i in range(0, TM, 4):
                store4(a, i, load4(As, (k, ty + i * LM)))
            for j in range(0, TN, 4):
                store4(b, j, load4(Bs, (k, tx + j * LN)))
            for i in range(TM):
                for j in range(TN):
                    acc[i, j] += a[i] * b[j]
        cuda.syncthreads()  # all reads end before the next load
    for i in range(TM):
        for j in range(0, TN, 4):
            row = row0 + ty + i // 4 * 4 * LM + i % 4  # a thread's 4-row pieces are 4 * LM apart
            col = col0 + tx + j * LN
            update4(C, row, col, load4(acc, (i, j)), alpha, beta)
