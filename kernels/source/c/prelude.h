// Declares the names that nvcc and the usual headers would, so that clang can parse a kernel.
// calls.py gives the functions their meanings, and library.py appends those of <math.h>.
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __host__ __attribute__((host))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __launch_bounds__(...) __attribute__((launch_bounds(__VA_ARGS__)))
#define __align__(n) __attribute__((aligned(n)))
#define __forceinline__ inline
#define __noinline__
#define __CUDACC__ 1
#define NULL 0
#define assert(x) __assert(bool(x))
#define HOST_DEVICE __host__ __device__

typedef unsigned int uint;
typedef unsigned long long size_t, uint64_t, uintptr_t;
typedef long long int64_t, ptrdiff_t;
typedef int int32_t;
typedef unsigned int uint32_t;
typedef unsigned long ulong;
typedef unsigned char uint8_t;
struct __attribute__((aligned(8))) float2 { float x, y; };
struct __attribute__((aligned(16))) float4 { float x, y, z, w; };
// Kernels use an int4 to move four floats at once. The lowering refuses access to its members.
struct __attribute__((aligned(16))) int4 { float x, y, z, w; };
typedef int4 uint4;
struct dim3 {
  unsigned x, y, z;
  HOST_DEVICE constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};
extern const __device__ dim3 threadIdx, blockIdx, blockDim, gridDim;
constexpr int warpSize = 32;

HOST_DEVICE float2 make_float2(float, float);
HOST_DEVICE float4 make_float4(float, float, float, float);
HOST_DEVICE void __syncthreads();
HOST_DEVICE void __syncwarp(unsigned = 0xffffffff);
HOST_DEVICE void __assert(bool);
HOST_DEVICE void *memset(void *, int, size_t);
HOST_DEVICE int printf(const char *, ...);
HOST_DEVICE float atomicAdd(float *, float);
HOST_DEVICE double atomicAdd(double *, double);
HOST_DEVICE int atomicAdd(int *, int);
template <class T> HOST_DEVICE T __ldg(const T *);
HOST_DEVICE float fmaf(float, float, float);
HOST_DEVICE float __fmaf_rn(float, float, float);
HOST_DEVICE float fma(float, float, float);
HOST_DEVICE double fma(double, double, double);
HOST_DEVICE float __fmul_rn(float, float);
HOST_DEVICE float __fadd_rn(float, float);
HOST_DEVICE float fminf(float, float);
HOST_DEVICE float fmaxf(float, float);
HOST_DEVICE int abs(int);
template <class A, class B> HOST_DEVICE constexpr auto min(A a, B b) { return a < b ? a : b; }
template <class A, class B> HOST_DEVICE constexpr auto max(A a, B b) { return a < b ? b : a; }
namespace cooperative_groups {
struct thread_block { int unused; HOST_DEVICE void sync() const; };
HOST_DEVICE thread_block this_thread_block();
HOST_DEVICE void sync(const thread_block &);
}
namespace std {
using ::int32_t, ::int64_t, ::max, ::min, ::size_t, ::uint32_t;
// clang would skip the body of a host function with a parameter of an undeclared type.
template <class T> struct vector;
struct string;
}

// The calls that `with_plain_launches` in text.py writes in place of a launch.
HOST_DEVICE void __launch(const char *);
template <class T> HOST_DEVICE void __part(int, int, T);
#undef HOST_DEVICE
