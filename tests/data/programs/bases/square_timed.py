import time

import numba
import numpy as np
from numba import cuda

N = 200
BLOCK = 32


@cuda.jit
def mm_shared(a, b, c, n):
    tile_a = cuda.shared.array(shape=(BLOCK, BLOCK), dtype=numba.float32)
    tile_b = cuda.shared.array(shape=(BLOCK, BLOCK), dtype=numba.float32)
    x, y = cuda.grid(2)
    tx = cuda.threadIdx.x
    ty = cuda.threadIdx.y
    result = 0.0
    for start in range(0, n, BLOCK):
        tile_a[tx, ty] = 0
        tile_b[tx, ty] = 0
        if x < n and start + ty < n:
            tile_a[tx, ty] = a[x, start + ty]
        if y < n and start + tx < n:
            tile_b[tx, ty] = b[start + tx, y]
        cuda.syncthreads()
        for j in range(BLOCK):
            result += tile_a[tx, j] * tile_b[j, ty]
        cuda.syncthreads()
    if x < n and y < n:
        c[x, y] = result


a = np.random.uniform(0, 1, (N, N)).astype(np.float32)
b = np.random.uniform(0, 1, (N, N)).astype(np.float32)
c = np.zeros((N, N), dtype=np.float32)
a_gpu = cuda.to_device(a)
b_gpu = cuda.to_device(b)
c_gpu = cuda.to_device(c)

blocks = int(np.ceil(N / BLOCK))
griddim = (blocks, blocks)
blockdim = (BLOCK, BLOCK)

# The first call compiles the kernel, so it is not timed.
mm_shared[griddim, blockdim](a_gpu, b_gpu, c_gpu, N)
cuda.synchronize()

begin = time.perf_counter()
for _ in range(5):
    mm_shared[griddim, blockdim](a_gpu, b_gpu, c_gpu, N)
cuda.synchronize()
seconds = (time.perf_counter() - begin) / 5

c_gpu.copy_to_host(c)
print(f"{seconds * 1000:.3f} ms, largest error {np.abs(c - a.dot(b)).max()}")
