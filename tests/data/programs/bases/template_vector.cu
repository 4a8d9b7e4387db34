#include <cstdlib>
#include <iostream>
#include <vector>

constexpr int kTile = 8;

template <int TILE>
__global__ void gemmKernel(const float* __restrict__ A, const float* __restrict__ B, float* __restrict__ C, int M, int N, int K) {
  __shared__ float sA[TILE][TILE + 1];
  __shared__ float sB[TILE][TILE + 1];
  const int tx = threadIdx.x, ty = threadIdx.y;
  const int row = blockIdx.y * TILE + ty;
  const int col = blockIdx.x * TILE + tx;
  const int numTiles = (K + TILE - 1) / TILE;

  float sum = 0.f;
  for (int t = 0; t < numTiles; ++t) {
    const int k0 = t * TILE;
    sA[ty][tx] = 0.f;
    sB[ty][tx] = 0.f;
    if (row < M && k0 + tx < K) sA[ty][tx] = A[row * K + k0 + tx];
    if (col < N && k0 + ty < K) sB[ty][tx] = B[(k0 + ty) * N + col];
    __syncthreads();
    #pragma unroll
    for (int k = 0; k < TILE; ++k) {
      sum += sA[ty][k] * sB[k][tx];
    }
    __syncthreads();
  }
  if (row < M && col < N) C[row * N + col] = sum;
}

void gpuMultiply(const std::vector<float>& A, const std::vector<float>& B, std::vector<float>& C, int M, int N, int K) {
  float *dA = nullptr, *dB = nullptr, *dC = nullptr;
  cudaMalloc(&dA, A.size() * sizeof(float));
  cudaMalloc(&dB, B.size() * sizeof(float));
  cudaMalloc(&dC, C.size() * sizeof(float));
  cudaMemcpy(dA, A.data(), A.size() * sizeof(float), cudaMemcpyHostToDevice);
  cudaMemcpy(dB, B.data(), B.size() * sizeof(float), cudaMemcpyHostToDevice);

  dim3 block(kTile, kTile);
  dim3 grid((N + block.x - 1) / block.x, (M + block.y - 1) / block.y);
  gemmKernel<kTile><<<grid, block>>>(dA, dB, dC, M, N, K);

  cudaMemcpy(C.data(), dC, C.size() * sizeof(float), cudaMemcpyDeviceToHost);
  cudaFree(dA);
  cudaFree(dB);
  cudaFree(dC);
}

int main() {
  constexpr int M = 72;
  constexpr int N = 37;
  constexpr int K = 101;
  std::vector<float> A(M * K);
  std::vector<float> B(K * N);
  std::vector<float> C(M * N);
  for (auto& x : A) x = static_cast<float>(std::rand()) / RAND_MAX;
  for (auto& x : B) x = static_cast<float>(std::rand()) / RAND_MAX;

  gpuMultiply(A, B, C, M, N, K);
  std::cout << "C[0] = " << C[0] << std::endl;
  return 0;
}
