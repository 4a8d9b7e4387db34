// HW4: (m x n) times (n x p), with a grid-stride loop over the rows
#include <stdio.h>
#include <stdlib.h>

#define gpuErrchk(ans) { gpuAssert((ans), __LINE__); }
inline void gpuAssert(cudaError_t code, int line)
{
	if (code != cudaSuccess) {
		fprintf(stderr, "%s at line %d\n", cudaGetErrorString(code), line);
		exit(code);
	}
}

__device__ int offset(int row, int col, int width)
{
	return row * width + col;
}

__global__ void mat_mul(float *out, float *left, float *right, int m, int n, int p)
{
	int col = blockIdx.x * blockDim.x + threadIdx.x;
	if (col < p) {
		for (int row = blockIdx.y; row < m; row += gridDim.y) {
			for (int k = 0; k < n; k++) {
				out[offset(row, col, p)] += left[offset(row, k, n)] * right[offset(k, col, p)];
			}
		}
	}
}

int main()
{
	int m = 61;
	int n = 33;
	int p = 128;

	float *left = (float *) malloc(sizeof(float) * m * n);
	float *right = (float *) malloc(sizeof(float) * n * p);
	float *out = (float *) malloc(sizeof(float) * m * p);
	for (int i = 0; i < m * n; i++) left[i] = (float) rand() / RAND_MAX;
	for (int i = 0; i < n * p; i++) right[i] = (float) rand() / RAND_MAX;

	float *d_left, *d_right, *d_out;
	gpuErrchk(cudaMalloc((void **) &d_left, sizeof(float) * m * n));
	gpuErrchk(cudaMalloc((void **) &d_right, sizeof(float) * n * p));
	gpuErrchk(cudaMalloc((void **) &d_out, sizeof(float) * m * p));
	gpuErrchk(cudaMemcpy(d_left, left, sizeof(float) * m * n, cudaMemcpyHostToDevice));
	gpuErrchk(cudaMemcpy(d_right, right, sizeof(float) * n * p, cudaMemcpyHostToDevice));

	dim3 block(64);
	dim3 grid((p + 63) / 64, 20);
	for (int trial = 0; trial < 3; trial++) {
		gpuErrchk(cudaMemset(d_out, 0, sizeof(float) * m * p));
		mat_mul<<<grid, block>>>(d_out, d_left, d_right, m, n, p);
		gpuErrchk(cudaDeviceSynchronize());
	}
	gpuErrchk(cudaMemcpy(out, d_out, sizeof(float) * m * p, cudaMemcpyDeviceToHost));
	printf("out[0] = %g\n", out[0]);

	cudaFree(d_left);
	cudaFree(d_right);
	cudaFree(d_out);
	free(left);
	free(right);
	free(out);
	return 0;
}
