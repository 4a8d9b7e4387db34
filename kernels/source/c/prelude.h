// What nvcc and the usual headers would declare. Only the declarations: calls.py gives the meanings.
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
#define BOTH __host__ __device__

typedef unsigned int uint;
typedef unsigned long long size_t, uint64_t, uintptr_t;
typedef long long int64_t, ptrdiff_t;
typedef int int32_t;
typedef unsigned int uint32_t;
typedef unsigned long ulong;
typedef unsigned char uint8_t;
struct __attribute__((aligned(8))) float2 { float x, y; };
struct __attribute__((aligned(16))) float4 { float x, y, z, w; };
// Only for moving 16 bytes of floats, so its members are refused.
struct __attribute__((aligned(16))) int4 { float x, y, z, w; };
typedef int4 uint4;
struct dim3 {
  unsigned x, y, z;
  BOTH constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};
extern const __device__ dim3 threadIdx, blockIdx, blockDim, gridDim;
constexpr int warpSize = 32;

BOTH float2 make_float2(float, float);
BOTH float4 make_float4(float, float, float, float);
BOTH void __syncthreads();
BOTH void __syncwarp(unsigned = 0xffffffff);
BOTH void __assert(bool);
BOTH void *memset(void *, int, size_t);
BOTH int printf(const char *, ...);
BOTH float atomicAdd(float *, float);
BOTH double atomicAdd(double *, double);
BOTH int atomicAdd(int *, int);
template <class T> BOTH T __ldg(const T *);
BOTH float fmaf(float, float, float);
BOTH float __fmaf_rn(float, float, float);
BOTH float fma(float, float, float);
BOTH double fma(double, double, double);
BOTH float __fmul_rn(float, float);
BOTH float __fadd_rn(float, float);
BOTH float fminf(float, float);
BOTH float fmaxf(float, float);
BOTH int abs(int);
template <class A, class B> BOTH constexpr auto min(A a, B b) { return a < b ? a : b; }
template <class A, class B> BOTH constexpr auto max(A a, B b) { return a < b ? b : a; }
namespace cooperative_groups {
struct thread_block { int unused; BOTH void sync() const; };
BOTH thread_block this_thread_block();
BOTH void sync(const thread_block &);
}
namespace std {
using ::int32_t, ::int64_t, ::max, ::min, ::size_t, ::uint32_t;
template <class T> struct vector;  // as a parameter, it would spoil a function with a launch
struct string;
}

// What text.py writes in place of a launch.
BOTH void __launch(const char *);
template <class T> BOTH void __part(int, int, T);
#undef BOTH
