#include <cuda_bf16.h>
using bf16 = __nv_bfloat16;

// These instructions need compute capability 8.0.
__device__ unsigned in_shared(const bf16 *pointer) { return __cvta_generic_to_shared(pointer); }

// Starts to copy 16 bytes from global to shared memory, without passing them through registers.
__device__ void copy_async(bf16 *to, const bf16 *from) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;"
               :: "r"(in_shared(to)), "l"(__cvta_generic_to_global(from)) : "memory");
}

__device__ void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// Waits until at most GROUPS of this thread's committed groups of copies are still in flight.
template <int GROUPS> __device__ void wait_for_copies() {
  asm volatile("cp.async.wait_group %0;" :: "n"(GROUPS) : "memory");
}

// Each lane points at a row of eight values, and gets the eight that `mma` expects it to hold.
__device__ void load_fragments(const bf16 *row, void *fragment) {
  unsigned *r = (unsigned *)fragment;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3]) : "r"(in_shared(row)) : "memory");
}

// As load_fragments, but each 8 x 8 matrix is transposed, which is how `mma` takes B.
__device__ void load_transposed(const bf16 *row, void *fragment) {
  unsigned *r = (unsigned *)fragment;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3]) : "r"(in_shared(row)) : "memory");
}

// The warp adds 16 x 16 times 16 x 8 to its sums. A lane holds 4 sums, 8 of A and 4 of B.
__device__ void mma(float *sums, const bf16 *of_a, const bf16 *of_b) {
  const unsigned *a = (const unsigned *)of_a, *b = (const unsigned *)of_b;
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
               "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
               : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

extern __shared__ __align__(128) char dynamic_memory[];
