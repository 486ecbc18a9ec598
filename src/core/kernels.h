// Kernels that several families need. Pointers are device buffers.
#pragma once

#include "core/backend.h"
#include "core/heap.h"
#include "core/matrix.h"
#include "core/real.h"

// Finds, for each query, the `top` candidates with the highest product with it plus their own offset.
// Scores are as accurate as single precision, and of equal scores the lower index wins.
typedef struct {
  Precision precision;
  Vectors queries, candidates;  // Their biases are not used.
  const float *offsets;         // Minus infinity rules a candidate out.
  bool by_cosine;               // Scales all vectors to length 1 first.
  Matrix excluded;              // By the query's row in `queries`. Without offsets, nothing is excluded.
  int32_t top;
  const int32_t *numbers;  // The rows of `queries` to serve.
  int32_t count;
  Ranked *results;  // count × top, best first.
} Search;

// Copies the listed rows of `buffer` to `packed`, one after the other, or back.
typedef struct {
  void *buffer, *packed;
  const int32_t *rows;
  int64_t count;
  int words;  // Of 32 bits, in a row.
  bool back;
} Packing;

typedef struct {
  void (*search)(Device *device, const Search *search);
  void (*pack)(Device *device, const Packing *packing);
} CoreKernels;
