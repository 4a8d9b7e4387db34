#include <cstdio>
#include <cstdlib>

// A is rows x inner, B is inner x cols. Threads are numbered along the rows of C.
__global__ void multiply(const int *a, const int *b, int *c, int rows, int inner, int cols) {
  int idx = blockIdx.x * blockDim.x + threadIdx.x;
  if (idx >= rows * cols) return;
  int row = idx / cols;
  int col = idx % cols;
  int total = 0;
  for (int k = 0; k < inner; ++k)
    total += a[row * inner + k] * b[k * cols + col];
  c[idx] = total;
}

int main(int argc, char **argv) {
  int rows = argc > 1 ? atoi(argv[1]) : 45;
  int inner = argc > 2 ? atoi(argv[2]) : 60;
  int cols = argc > 3 ? atoi(argv[3]) : 83;

  int *a, *b, *c;
  cudaMallocManaged(&a, rows * inner * sizeof(int));
  cudaMallocManaged(&b, inner * cols * sizeof(int));
  cudaMallocManaged(&c, rows * cols * sizeof(int));
  for (int i = 0; i < rows * inner; ++i) a[i] = rand() % 10;
  for (int i = 0; i < inner * cols; ++i) b[i] = rand() % 10;

  int threads = 256;
  int blocks = (rows * cols + threads - 1) / threads;
  multiply<<<blocks, threads>>>(a, b, c, rows, inner, cols);
  cudaDeviceSynchronize();

  long long checksum = 0;
  for (int i = 0; i < rows * cols; ++i) checksum += c[i];
  printf("checksum %lld\n", checksum);

  cudaFree(a);
  cudaFree(b);
  cudaFree(c);
  return 0;
}
