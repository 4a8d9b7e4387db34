import math

import numpy as np
from numba import cuda

M = 100
K = 60
N = 45


@cuda.jit
def matmul(A, B, C):
    row, col = cuda.grid(2)
    if row < C.shape[0] and col < C.shape[1]:
        total = 0.0
        for k in range(A.shape[1]):
            total += A[row, k] * B[k, col]
        C[row, col] = total


A = np.random.rand(M, K).astype(np.float32)
B = np.random.rand(K, N).astype(np.float32)

d_A = cuda.to_device(A)
d_B = cuda.to_device(B)
d_C = cuda.device_array((M, N), dtype=np.float32)

threads = (16, 16)
blocks_x = math.ceil(M / threads[0])
blocks_y = math.ceil(N / threads[1])
matmul[(blocks_x, blocks_y), threads](d_A, d_B, d_C)

C = d_C.copy_to_host()
print(C[:2, :2])
