// Each block computes BM x BN of C, and each thread TM x TN of that.
#include <cstdio>
#include <cstdlib>

#define CEIL_DIV(x, y) (((x) + (y) - 1) / (y))

const int BM = 64;
const int BN = 32;
const int BK = 8;
const int TM = 4;
const int TN = 2;

__global__ void sgemm(int M, int N, int K, const float *A, const float *B, float *C) {
  __shared__ float As[BM][BK];
  __shared__ float Bs[BK][BN];
  const int threadRow = threadIdx.x / (BN / TN);
  const int threadCol = threadIdx.x % (BN / TN);
  const int blockRow = blockIdx.y * BM;
  const int blockCol = blockIdx.x * BN;
  float acc[TM][TN] = {0.0f};

  for (int k0 = 0; k0 < K; k0 += BK) {
    for (int idx = threadIdx.x; idx < BM * BK; idx += blockDim.x) {
      int r = idx / BK;
      int c = idx % BK;
      As[r][c] = (blockRow + r < M && k0 + c < K) ? A[(blockRow + r) * K + k0 + c] : 0.0f;
    }
    for (int idx = threadIdx.x; idx < BK * BN; idx += blockDim.x) {
      int r = idx / BN;
      int c = idx % BN;
      Bs[r][c] = (k0 + r < K && blockCol + c < N) ? B[(k0 + r) * N + blockCol + c] : 0.0f;
    }
    __syncthreads();

    for (int k = 0; k < BK; k++) {
      for (int i = 0; i < TM; i++) {
        for (int j = 0; j < TN; j++) {
          acc[i][j] += As[threadRow * TM + i][k] * Bs[k][threadCol * TN + j];
        }
      }
    }
    __syncthreads();
  }

  for (int i = 0; i < TM; i++) {
    for (int j = 0; j < TN; j++) {
      int row = blockRow + threadRow * TM + i;
      int col = blockCol + threadCol * TN + j;
      if (row < M && col < N) {
        C[row * N + col] = acc[i][j];
      }
    }
  }
}

int main(int argc, char **argv) {
  int M = 200;
  int N = 96;
  int K = 40;
  if (argc == 4) {
    M = atoi(argv[1]);
    N = atoi(argv[2]);
    K = atoi(argv[3]);
  }
  size_t bytesA = sizeof(float) * M * K;
  size_t bytesB = sizeof(float) * K * N;
  size_t bytesC = sizeof(float) * M * N;
  float *A = (float *)malloc(bytesA);
  float *B = (float *)malloc(bytesB);
  float *C = (float *)malloc(bytesC);
  for (int i = 0; i < M * K; i++) A[i] = (rand() % 200) * 0.01f;
  for (int i = 0; i < K * N; i++) B[i] = (rand() % 200) * 0.01f;

  float *dA, *dB, *dC;
  cudaMalloc((void **)&dA, bytesA);
  cudaMalloc((void **)&dB, bytesB);
  cudaMalloc((void **)&dC, bytesC);
  cudaMemcpy(dA, A, bytesA, cudaMemcpyHostToDevice);
  cudaMemcpy(dB, B, bytesB, cudaMemcpyHostToDevice);

  dim3 grid(CEIL_DIV(N, BN), CEIL_DIV(M, BM));
  dim3 block((BM / TM) * (BN / TN));
  sgemm<<<grid, block>>>(M, N, K, dA, dB, dC);
  cudaMemcpy(C, dC, bytesC, cudaMemcpyDeviceToHost);
  printf("corner: %f\n", C[M * N - 1]);

  cudaFree(dA);
  cudaFree(dB);
  cudaFree(dC);
  free(A);
  free(B);
  free(C);
  return 0;
}
