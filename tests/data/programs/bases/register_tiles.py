# Thread coarsening: every thread computes a TM x TN patch of C.
import numpy as np
from numba import cuda, float32

TM = 4
TN = 2


@cuda.jit
def coarse_matmul(A, B, C, M, N, K):
    first_row = (cuda.blockIdx.y * cuda.blockDim.y + cuda.threadIdx.y) * TM
    first_col = (cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x) * TN
    acc = cuda.local.array((TM, TN), float32)
    for i in range(TM):
        for j in range(TN):
            acc[i, j] = 0.0

    for k in range(K):
        for i in range(TM):
            for j in range(TN):
                if first_row + i < M and first_col + j < N:
                    acc[i, j] += A[first_row + i, k] * B[k, first_col + j]

    for i in range(TM):
        for j in range(TN):
            row = first_row + i
            col = first_col + j
            if row < M and col < N:
                C[row, col] = acc[i, j]


if __name__ == "__main__":
    M = 96
    N = 75
    K = 130
    h_A = np.random.rand(M, K).astype(np.float32)
    h_B = np.random.rand(K, N).astype(np.float32)
    h_C = np.empty((M, N), dtype=np.float32)

    d_A = cuda.to_device(h_A)
    d_B = cuda.to_device(h_B)
    d_C = cuda.device_array_like(h_C)

    block = (16, 8)
    cols_per_block = block[0] * TN
    rows_per_block = block[1] * TM
    grid_x = (N + cols_per_block - 1) // cols_per_block
    grid_y = (M + rows_per_block - 1) // rows_per_block
    coarse_matmul[(grid_x, grid_y), block](d_A, d_B, d_C, M, N, K)
    d_C.copy_to_host(h_C)

    np.testing.assert_allclose(h_C, h_A @ h_B, rtol=1e-3)
    print("ok")
