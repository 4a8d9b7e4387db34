// The rest checks the kernel, then times it. Build and run:  nvcc -O3 -arch=native FILE.cu && ./a.out
// It follows the kernel's own code, which defines M, N, K and multiply(), the launch.

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <vector>

using Input = float;  // the elements of A and B
using Floats = std::vector<float>;
using Doubles = std::vector<double>;
constexpr float ALPHA = 1.5f, BETA = -0.5f;
std::mt19937 generator;

void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  std::fprintf(stderr, "CUDA says: %s\n", cudaGetErrorString(status));
  std::exit(1);
}

// Fills a matrix on the GPU with random numbers, and returns a copy of them as floats.
template <class T, class Distribution> Floats fill(T *on_gpu, size_t count, Distribution draw) {
  Floats values(count);
  for (float &value : values) value = draw(generator);
  std::vector<T> sent(values.begin(), values.end());
  check(cudaMemcpy(on_gpu, sent.data(), count * sizeof(T), cudaMemcpyHostToDevice));
  return values;
}

// Returns a row-major matrix times the vector x.
Doubles times(const Floats &matrix, const Doubles &x) {
  Doubles y(matrix.size() / x.size());
  for (size_t i = 0; i < y.size(); i++)
    for (size_t j = 0; j < x.size(); j++) y[i] += matrix[i * x.size() + j] * x[j];
  return y;
}

// Freivalds' check: compares C x with alpha A (B x) + beta C0 x, for a random vector x and the old
// values C0. That takes the host a moment, where A B itself would take minutes. The matrices hold
// small whole numbers, so every sum is exact.
bool is_correct(Input *A, Input *B, float *C) {
  std::uniform_int_distribution<int> sign(0, 1), size(1, 4), weight(1, 1000);
  auto small = [&](std::mt19937 &g) { return sign(g) ? size(g) : -size(g); };
  Floats a = fill(A, size_t(M) * K, small), b = fill(B, size_t(K) * N, small);
  Floats before = fill(C, size_t(M) * N, small), after(before.size());
  multiply(A, B, C, ALPHA, BETA);
  check(cudaGetLastError());
  check(cudaMemcpy(after.data(), C, after.size() * sizeof(float), cudaMemcpyDeviceToHost));
  Doubles x(N);
  for (double &value : x) value = weight(generator);
  Doubles product = times(a, times(b, x)), old = times(before, x), result = times(after, x);
  for (int row = 0; row < M; row++) {
    if (result[row] == ALPHA * product[row] + BETA * old[row]) continue;
    std::fprintf(stderr, "Wrong result in row %d, so no time.\n", row);
    return false;
  }
  return true;
}

// Returns the median time of five launches. An untimed launch goes first, to warm the GPU up and to
// keep it busy while the host queues the others.
float milliseconds(Input *A, Input *B, float *C) {
  std::normal_distribution<float> normal;  // whole numbers draw less power, so they may run faster
  fill(A, size_t(M) * K, normal), fill(B, size_t(K) * N, normal), fill(C, size_t(M) * N, normal);
  cudaEvent_t ends[6];
  for (cudaEvent_t &end : ends) check(cudaEventCreate(&end));
  for (cudaEvent_t end : ends) {
    multiply(A, B, C, ALPHA, BETA);
    check(cudaEventRecord(end));
  }
  check(cudaDeviceSynchronize());
  float ms[5];
  for (int n = 0; n < 5; n++) check(cudaEventElapsedTime(&ms[n], ends[n], ends[n + 1]));
  std::sort(ms, ms + 5);
  return ms[2];
}

int main() {
  Input *A, *B;
  float *C;
  check(cudaMalloc(&A, sizeof(Input) * M * K));
  check(cudaMalloc(&B, sizeof(Input) * K * N));
  check(cudaMalloc(&C, sizeof(float) * M * N));
  if (!is_correct(A, B, C)) return 1;
  float ms = milliseconds(A, B, C);
  std::printf("Correct. %.4g ms, %.0f GFLOP/s, as CUDA C\n", ms, 2e-6 * M * N * K / ms);
}
