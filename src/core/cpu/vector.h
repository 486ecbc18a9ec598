// The widest vectors of the instruction set that this file is being compiled for.
#pragma once

#ifdef __SSE2__
#include <immintrin.h>
#endif
#include <string.h>

#include "core/variant.h"

#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#define INTRINSIC(name) _mm512_##name
#elif defined(__AVX2__)
#define VECTOR_BYTES 32
#define INTRINSIC(name) _mm256_##name
#else
#define VECTOR_BYTES 16
#define INTRINSIC(name) _mm_##name
#endif

// The x86 intrinsic `name` for this width and precision.
#define BY_INSTRUCTION(name) _Generic((Real)0, float : INTRINSIC(name##_ps), double : INTRINSIC(name##_pd))

#define INLINE static inline __attribute__((always_inline))
#define VECTOR_OF(bytes) __attribute__((vector_size(bytes), aligned(sizeof(Real)), may_alias))

typedef Real Vector VECTOR_OF(VECTOR_BYTES);
enum { LANES = VECTOR_BYTES / sizeof(Real) };

INLINE Vector *vectors_at(const Real *values) { return (Vector *)values; }

INLINE Real vector_sum(Vector vector) {
  typedef Real Narrow VECTOR_OF(16);
  union {
    Vector whole;
    Narrow parts[VECTOR_BYTES / 16];
  } split = {vector};
  Narrow sum = split.parts[0];
  for (int i = 1; i < VECTOR_BYTES / 16; i++) sum += split.parts[i];
  enum { NARROW_LANES = 16 / sizeof(Real) };
  return NARROW_LANES == 2 ? sum[0] + sum[1]
                           : (sum[0] + sum[2 % NARROW_LANES]) + (sum[1] + sum[3 % NARROW_LANES]);
}

INLINE Vector vector_max(Vector a, Vector b) {
#ifdef __SSE2__
  return BY_INSTRUCTION(max)(a, b);
#else
  for (int i = 0; i < LANES; i++) a[i] = a[i] > b[i] ? a[i] : b[i];
  return a;
#endif
}

INLINE Real vector_highest(Vector vector) {
#if VECTOR_BYTES == 64
  return BY_INSTRUCTION(reduce_max)(vector);
#else
  Real highest = vector[0];
  for (int i = 1; i < LANES; i++) highest = vector[i] > highest ? vector[i] : highest;
  return highest;
#endif
}

// A bit for each lane that is above `bound`.
INLINE unsigned vector_above(Vector vector, Real bound) {
#if VECTOR_BYTES == 64
  return _Generic((Real)0, float
                  : _mm512_cmp_ps_mask((__m512)vector, _mm512_set1_ps((float)bound), _CMP_GT_OQ), double
                  : _mm512_cmp_pd_mask((__m512d)vector, _mm512_set1_pd(bound), _CMP_GT_OQ));
#elif defined(__SSE2__)
  return BY_INSTRUCTION(movemask)((Vector)(vector > bound));
#else
  unsigned bits = 0;
  for (int i = 0; i < LANES; i++) bits |= (unsigned)(vector[i] > bound) << i;
  return bits;
#endif
}

// `length` is a multiple of ROW_ALIGNMENT here and below.
INLINE Real dot(const Real *a, const Real *b, int length) {
  Vector sum = {0};
  for (int k = 0; k < length; k += LANES) sum += *vectors_at(a + k) * *vectors_at(b + k);
  return vector_sum(sum);
}

// y = keep * y + factor * x
INLINE void blend(Real *y, Real keep, Real factor, const Real *x, int length) {
  for (int k = 0; k < length; k += LANES)
    *vectors_at(y + k) = keep * *vectors_at(y + k) + factor * *vectors_at(x + k);
}

INLINE void prefetch_row(const Real *row, int length) {
  for (int k = 0; k < length; k += 64 / sizeof(Real)) __builtin_prefetch(row + k, 0, 2);
}

// A tile of a matrix product that fills half of the vector registers.
enum { TILE_ROWS = VECTOR_BYTES == 64 ? 8 : 4, TILE_VECTORS = 2 };

// tile[i][v] += the sum over d of a[d][i] * b[d][v], for the first `vectors` columns of vectors.
INLINE void multiply_tile(Vector tile[TILE_ROWS][TILE_VECTORS], int vectors, const Real *a, int a_step,
                          const Real *b, int b_step, int depth) {
  for (int d = 0; d < depth; d++, a += a_step, b += b_step)
#pragma GCC unroll 8
    for (int i = 0; i < TILE_ROWS; i++)
#pragma GCC unroll 2
      for (int v = 0; v < vectors; v++) tile[i][v] += a[i] * vectors_at(b)[v];
}
