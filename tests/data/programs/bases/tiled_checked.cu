/* Assignment 3: tiled matrix multiplication with shared memory */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define TILE_WIDTH 16

#define CUDA_CHECK(call)                                                   \
    do {                                                                   \
        cudaError_t err = (call);                                          \
        if (err != cudaSuccess) {                                          \
            printf("line %d: %s\n", __LINE__, cudaGetErrorString(err));    \
            exit(1);                                                       \
        }                                                                  \
    } while (0)

__global__ void tiledMatMul(float *A, float *B, float *C, int M, int K, int N)
{
    __shared__ float As[TILE_WIDTH][TILE_WIDTH];
    __shared__ float Bs[TILE_WIDTH][TILE_WIDTH];

    int tx = threadIdx.x;
    int ty = threadIdx.y;
    int row = blockIdx.y * TILE_WIDTH + ty;
    int col = blockIdx.x * TILE_WIDTH + tx;
    float value = 0;

    for (int t = 0; t < (K + TILE_WIDTH - 1) / TILE_WIDTH; t++) {
        if (row < M && t * TILE_WIDTH + tx < K)
            As[ty][tx] = A[row * K + t * TILE_WIDTH + tx];
        else
            As[ty][tx] = 0.0f;
        if (t * TILE_WIDTH + ty < K && col < N)
            Bs[ty][tx] = B[(t * TILE_WIDTH + ty) * N + col];
        else
            Bs[ty][tx] = 0.0f;
        __syncthreads();

        for (int k = 0; k < TILE_WIDTH; k++)
            value += As[ty][k] * Bs[k][tx];
        __syncthreads();
    }
    if (row < M && col < N)
        C[row * N + col] = value;
}

void cpuMatMul(const float *A, const float *B, float *C, int M, int K, int N)
{
    for (int i = 0; i < M; i++)
        for (int j = 0; j < N; j++) {
            float dot = 0;
            for (int k = 0; k < K; k++)
                dot += A[i * K + k] * B[k * N + j];
            C[i * N + j] = dot;
        }
}

int main(void)
{
    const int M = 90;
    const int K = 64;
    const int N = 120;

    float *hostA = (float *)malloc(M * K * sizeof(float));
    float *hostB = (float *)malloc(K * N * sizeof(float));
    float *hostC = (float *)malloc(M * N * sizeof(float));
    float *expected = (float *)malloc(M * N * sizeof(float));
    for (int i = 0; i < M * K; i++)
        hostA[i] = (rand() % 100) / 100.0f;
    for (int i = 0; i < K * N; i++)
        hostB[i] = (rand() % 100) / 100.0f;

    float *devA, *devB, *devC;
    CUDA_CHECK(cudaMalloc(&devA, M * K * sizeof(float)));
    CUDA_CHECK(cudaMalloc(&devB, K * N * sizeof(float)));
    CUDA_CHECK(cudaMalloc(&devC, M * N * sizeof(float)));
    CUDA_CHECK(cudaMemcpy(devA, hostA, M * K * sizeof(float), cudaMemcpyHostToDevice));
    CUDA_CHECK(cudaMemcpy(devB, hostB, K * N * sizeof(float), cudaMemcpyHostToDevice));

    dim3 dimBlock(TILE_WIDTH, TILE_WIDTH, 1);
    dim3 dimGrid(ceil((float)N / TILE_WIDTH), ceil((float)M / TILE_WIDTH), 1);
    tiledMatMul<<<dimGrid, dimBlock>>>(devA, devB, devC, M, K, N);
    CUDA_CHECK(cudaGetLastError());
    CUDA_CHECK(cudaDeviceSynchronize());
    CUDA_CHECK(cudaMemcpy(hostC, devC, M * N * sizeof(float), cudaMemcpyDeviceToHost));

    cpuMatMul(hostA, hostB, expected, M, K, N);
    int errors = 0;
    for (int i = 0; i < M * N; i++)
        if (fabs(hostC[i] - expected[i]) > 1e-2)
            errors++;
    printf("%d errors\n", errors);

    cudaFree(devA);
    cudaFree(devB);
    cudaFree(devC);
    free(hostA);
    free(hostB);
    free(hostC);
    free(expected);
    return 0;
}
