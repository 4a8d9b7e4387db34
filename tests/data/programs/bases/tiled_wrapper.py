"""Homework 5: matrix multiplication with shared memory."""

import numpy as np
from numba import cuda, float32

TPB = 16


@cuda.jit
def tiled_kernel(A, B, C):
    sA = cuda.shared.array((TPB, TPB), dtype=float32)
    sB = cuda.shared.array((TPB, TPB), dtype=float32)
    M, K = A.shape
    N = B.shape[1]
    tx = cuda.threadIdx.x
    ty = cuda.threadIdx.y
    row = cuda.blockIdx.y * TPB + ty
    col = cuda.blockIdx.x * TPB + tx

    acc = float32(0.0)
    for t in range((K + TPB - 1) // TPB):
        if row < M and t * TPB + tx < K:
            sA[ty, tx] = A[row, t * TPB + tx]
        else:
            sA[ty, tx] = 0.0
        if col < N and t * TPB + ty < K:
            sB[ty, tx] = B[t * TPB + ty, col]
        else:
            sB[ty, tx] = 0.0
        cuda.syncthreads()
        for k in range(TPB):
            acc += sA[ty, k] * sB[k, tx]
        cuda.syncthreads()

    if row < M and col < N:
        C[row, col] = acc


def gpu_matmul(A, B):
    d_A = cuda.to_device(A)
    d_B = cuda.to_device(B)
    d_C = cuda.device_array((A.shape[0], B.shape[1]), dtype=np.float32)
    grid = ((B.shape[1] + TPB - 1) // TPB, (A.shape[0] + TPB - 1) // TPB)
    tiled_kernel[grid, (TPB, TPB)](d_A, d_B, d_C)
    return d_C.copy_to_host()


def main():
    m = 70
    k = 48
    n = 110
    rng = np.random.default_rng(0)
    A = rng.random((m, k), dtype=np.float32)
    B = rng.random((k, n), dtype=np.float32)
    C = gpu_matmul(A, B)
    print("matches NumPy:", np.allclose(C, A @ B, atol=1e-3))


if __name__ == "__main__":
    main()
