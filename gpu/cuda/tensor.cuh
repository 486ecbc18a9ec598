// Tensor-core and asynchronous-copy instructions, with stand-ins for compute capability 7.5.
//
// In a fragment, lane 4 g + q holds elements 2q and 2q + 1 of row g of an 8 × 8 matrix.
#pragma once

#include <cuda_fp16.h>

#include "launch.cuh"

__device__ inline unsigned bits_of(__half2 pair) { return *reinterpret_cast<unsigned *>(&pair); }
__device__ inline __half2 halves_of(unsigned bits) { return *reinterpret_cast<__half2 *>(&bits); }

// The power of two that brings `size` just below 2^exponent.
__device__ inline float scale_for(float size, int exponent) {
  constexpr int FURTHEST = 40;  // Its square has to stay well within a float.
  int present = 0;
  frexpf(size, &present);
  return ldexpf(1, max(-FURTHEST, min(FURTHEST, exponent - present)));
}

// c (16 × 8) += a (16 × 16) × b (16 × 8). `a` is top left, bottom left, top right, bottom right.
__device__ inline void multiply_add(float (&c)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
#if __CUDA_ARCH__ >= 800
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
      "{%0,%1,%2,%3};"
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
#else
#pragma unroll
  for (int half = 0; half < 2; half++)
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
        : "r"(a[2 * half]), "r"(a[2 * half + 1]), "r"(half ? b1 : b0));
#endif
}

__device__ inline unsigned shared_address(const void *pointer) {
  return (unsigned)__cvta_generic_to_shared(pointer);
}

// Loads four 8 × 8 matrices, each transposed. Lane 8 m + r gives the address of row r of matrix m.
__device__ inline void load_transposed(unsigned (&fragments)[4], const __half *row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(fragments[0]), "=r"(fragments[1]), "=r"(fragments[2]), "=r"(fragments[3])
               : "r"(shared_address(row))
               : "memory");
}

// Starts to copy a T of 4 or 16 bytes to shared memory, or zeros if not `wanted`.
template <typename T>
__device__ inline void copy_later(T *to, const T *from, bool wanted) {
#if __CUDA_ARCH__ >= 800
  int bytes = wanted ? sizeof(T) : 0;
  if constexpr (sizeof(T) == 16)
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(to)), "l"(from),
                 "r"(bytes));
  else
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4, %2;" ::"r"(shared_address(to)), "l"(from),
                 "r"(bytes));
#else
  *to = wanted ? *from : T{};
#endif
}

__device__ inline void end_copy_group() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;");
#endif
}

// Waits until no more than PENDING of this thread's groups are under way.
template <int PENDING>
__device__ inline void await_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
#endif
}
