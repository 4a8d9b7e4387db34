#include <stdio.h>
#include <stdlib.h>

#define ROWS_A 50
#define COLS_A 77
#define COLS_B 128

struct Matrix {
    int height;
    int width;
    float *data;
};

__global__ void productKernel(Matrix A, Matrix B, Matrix C)
{
    int i = threadIdx.x + blockDim.x * blockIdx.x;
    int j = threadIdx.y + blockDim.y * blockIdx.y;
    if (i >= C.height || j >= C.width) return;

    float dot = 0;
    for (int k = 0; k < A.width; k++)
        dot += A.data[i * A.width + k] * B.data[k * B.width + j];
    C.data[i * C.width + j] = dot;
}

Matrix randomMatrix(int height, int width)
{
    Matrix m;
    m.height = height;
    m.width = width;
    m.data = (float *)malloc(height * width * sizeof(float));
    for (int i = 0; i < height * width; i++)
        m.data[i] = rand() / (float)RAND_MAX;
    return m;
}

void multiplyOnGpu(Matrix A, Matrix B, Matrix C)
{
    Matrix d_A = A, d_B = B, d_C = C;
    size_t sizeA = A.height * A.width * sizeof(float);
    size_t sizeB = B.height * B.width * sizeof(float);
    size_t sizeC = C.height * C.width * sizeof(float);
    cudaMalloc(&d_A.data, sizeA);
    cudaMalloc(&d_B.data, sizeB);
    cudaMalloc(&d_C.data, sizeC);
    cudaMemcpy(d_A.data, A.data, sizeA, cudaMemcpyHostToDevice);
    cudaMemcpy(d_B.data, B.data, sizeB, cudaMemcpyHostToDevice);

    dim3 threadsPerBlock(8, 32);
    dim3 numBlocks;
    numBlocks.x = (C.height - 1) / threadsPerBlock.x + 1;
    numBlocks.y = (C.width - 1) / threadsPerBlock.y + 1;
    productKernel<<<numBlocks, threadsPerBlock>>>(d_A, d_B, d_C);

    cudaMemcpy(C.data, d_C.data, sizeC, cudaMemcpyDeviceToHost);
    cudaFree(d_A.data);
    cudaFree(d_B.data);
    cudaFree(d_C.data);
}

int main()
{
    Matrix A = randomMatrix(ROWS_A, COLS_A);
    Matrix B = randomMatrix(COLS_A, COLS_B);
    Matrix C = {ROWS_A, COLS_B, NULL};
    C.data = (float *)malloc(ROWS_A * COLS_B * sizeof(float));

    multiplyOnGpu(A, B, C);
    printf("C(0, 0) = %f\n", C.data[0]);

    free(A.data);
    free(B.data);
    free(C.data);
    return 0;
}
