import sys

import numpy as np
from numba import cuda


@cuda.jit
def multiply(a, b, out, rows, inner, cols):
    """The matrices are stored flat, row after row."""
    idx = cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x
    if idx >= rows * cols:
        return
    i = idx // cols
    j = idx % cols
    for k in range(inner):
        out[i * cols + j] += a[i * inner + k] * b[k * cols + j]


rows = int(sys.argv[1]) if len(sys.argv) > 1 else 37
inner = int(sys.argv[2]) if len(sys.argv) > 2 else 90
cols = int(sys.argv[3]) if len(sys.argv) > 3 else 58

a = np.random.random(rows * inner)
b = np.random.random(inner * cols)
out = np.zeros(rows * cols, dtype=np.float64)

threads_per_block = 128
blocks_per_grid = (rows * cols + threads_per_block - 1) // threads_per_block
multiply[blocks_per_grid, threads_per_block](a, b, out, rows, inner, cols)

print(out.reshape(rows, cols))
