// Declares the names that nvcc and the usual headers would, so that clang can parse a kernel.
// calls.py gives the functions their meanings. library.py appends the math functions, the limits
// and the vector types. A template's parameters start with `_`, so that no user's macro hits one.
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __host__ __attribute__((host))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __managed__ __attribute__((device))
#define __launch_bounds__(...) __attribute__((launch_bounds(__VA_ARGS__)))
#define __align__(n) __attribute__((aligned(n)))
#define __builtin_align__(n) __attribute__((aligned(n)))
#define __forceinline__ inline
#define __noinline__
#define __grid_constant__
#define __maxnreg__(n)
#define __CUDACC__ 1
#define NULL 0
#define assert(x) __assert(bool(x))
#define HOST_DEVICE __host__ __device__

// The integer types, as on 64-bit Linux.
typedef signed char int8_t;
typedef unsigned char uint8_t;
typedef short int16_t;
typedef unsigned short uint16_t, ushort;
typedef int int32_t;
typedef unsigned int uint32_t, uint;
typedef long int64_t, intptr_t, ptrdiff_t, ssize_t;
typedef unsigned long uint64_t, uintptr_t, size_t, ulong;

struct uint3 { unsigned x, y, z; };
struct dim3 {
  unsigned x, y, z;
  HOST_DEVICE constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
  HOST_DEVICE dim3(uint3);
  HOST_DEVICE operator uint3() const;
};
extern const __device__ uint3 threadIdx, blockIdx;
extern const __device__ dim3 blockDim, gridDim;
constexpr int warpSize = 32;

// clang's own __syncthreads must be called, but nvcc also accepts `__syncthreads;` with no ().
#define __syncthreads __syncthreads_
HOST_DEVICE void __syncthreads();
HOST_DEVICE void __syncwarp(unsigned = 0xffffffff);
HOST_DEVICE void __threadfence();
HOST_DEVICE void __threadfence_block();
HOST_DEVICE void __assert(bool);
HOST_DEVICE void *memset(void *, int, size_t);
HOST_DEVICE int printf(const char *, ...);
HOST_DEVICE float atomicAdd(float *, float);
HOST_DEVICE double atomicAdd(double *, double);
HOST_DEVICE int atomicAdd(int *, int);
HOST_DEVICE unsigned atomicAdd(unsigned *, unsigned);
HOST_DEVICE unsigned long long atomicAdd(unsigned long long *, unsigned long long);
// Loads with a hint for the caches.
template <class _T> HOST_DEVICE _T __ldg(const _T *);
template <class _T> HOST_DEVICE _T __ldca(const _T *);
template <class _T> HOST_DEVICE _T __ldcg(const _T *);
template <class _T> HOST_DEVICE _T __ldcs(const _T *);
template <class _A, class _B>
HOST_DEVICE constexpr auto min(_A _a, _B _b) { return _a < _b ? _a : _b; }
template <class _A, class _B>
HOST_DEVICE constexpr auto max(_A _a, _B _b) { return _a < _b ? _b : _a; }

namespace cooperative_groups {
struct thread_block {
  int unused;  // the lowering needs a struct to have a member
  HOST_DEVICE void sync() const;
  HOST_DEVICE dim3 thread_index() const;
  HOST_DEVICE dim3 group_index() const;
  HOST_DEVICE dim3 group_dim() const;
  HOST_DEVICE dim3 dim_threads() const;
  HOST_DEVICE unsigned thread_rank() const;
  HOST_DEVICE unsigned size() const;
  HOST_DEVICE unsigned num_threads() const;
};
HOST_DEVICE thread_block this_thread_block();
HOST_DEVICE void sync(const thread_block &);
HOST_DEVICE void synchronize(const thread_block &);
}

namespace std {
using ::int8_t, ::int16_t, ::int32_t, ::int64_t, ::uint8_t, ::uint16_t, ::uint32_t, ::uint64_t;
using ::intptr_t, ::uintptr_t, ::ptrdiff_t, ::size_t, ::memset, ::printf;
// clang would skip the body of a host function with a parameter of an undeclared type.
template <class _T> struct vector;
struct string;
}

// The calls that `with_plain_launches` in text.py writes in place of a launch.
HOST_DEVICE void __launch(const char *);
template <class _T> HOST_DEVICE void __part(int, int, _T);
#undef HOST_DEVICE
