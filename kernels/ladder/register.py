"""Register tiles: a thread owns TM x TN of C, so each value that it reads is used many times."""

from math import ceil

from numba import cuda, float32
from numpy import ndarray

from tilescope.kernels.ladder.edges import read  # X[row, col], or zero past X's edge

M, N, K = 4096, 4096, 4096
BM, BN, BK = 64, 128, 16  # a block computes BM x BN of C, in steps of BK along K
TM, TN = 16, 8  # a thread computes TM x TN of C

RAGGED = M % BM != 0 or N % BN != 0 or K % BK != 0  # whether tiles overhang an edge
THREADS = (BM // TM) * (BN // TN)
REGISTERS = 64 if TM * TN <= 16 else 128 if TM * TN <= 64 else 256  # allowed per thread
RESIDENT = max(1, 65536 // (REGISTERS * max(THREADS, 32)))  # blocks in an SM's 65,536 registers
BLOCK = (THREADS, 1)
GRID = (ceil(N / BN), ceil(M / BM))


@cuda.jit(launch_bounds=(THREADS, RESIDENT))
def register(A: ndarray, B: ndarray, C: ndarray, alpha: float, beta: float) -> None:
    As = cuda.shared.array((BM, BK), float32)
    Bs = cuda.shared.array((BK, BN), float32)
    a = cuda.local.array(TM, float32)
    b = cuda.local.array(TN, float32)
    acc = cuda.local.array((TM, TN), float32)
    t = cuda.threadIdx.x
    row0, col0 = cuda.blockIdx.y * BM, cuda.blockIdx.x * BN
    ty, tx = t // (BN // TN) * TM, t % (BN // TN) * TN  # the thread's first cell
    for i in range(TM):
        for j in range(TN):
            acc[i, j] = 0
    for k0 in range(0, K, BK):
        # A thread loads at (y, x) but computes at (ty, tx).
        for n in range(0, BM * BK, THREADS):
            y, x = divmod(t + n, BK)
            if y < BM:
                As[y, x] = read(A, row0 + y, k0 + x, RAGGED)
        for n in range(0, BK * BN, THREADS):
            y, x = divmod(t + n, BN)
            if y < BK:
                Bs[y, x] = read(B, k0 + y, col0 + x, RAGGED)
        cuda.syncthreads()  # all loads land before any read
        for k in range(BK):
            for i in range(TM):
                a[i] = As[ty + i, k]
            for j in range(TN):
                b[j] = Bs[k, tx + j]
            for i in range(TM):
                for j in range(TN):
                    acc[i, j] += a[i] * b[j]
        cuda.syncthreads()  # all reads end before the next load
    for i in range(TM):
        for j in range(TN):
            row, col = row0 + ty + i, col0 + tx + j
            if row < M and col < N:
                C[row, col] = alpha * acc[i, j] + beta * C[row, col]
