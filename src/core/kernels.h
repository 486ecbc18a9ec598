// Kernels that several families need. Pointers are device buffers.
#pragma once

#include <math.h>

#include "core/backend.h"
#include "core/matrix.h"
#include "core/real.h"

typedef struct {
  float score;
  int32_t index;  // NOTHING_RANKED where the candidates ran out.
} Ranked;

enum { NOTHING_RANKED = -1 };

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

// The best so far are kept in a heap with the worst of them at the root.

PORTABLE bool ranks_below(Ranked a, Ranked b) {
  return a.score < b.score || (a.score == b.score && a.index > b.index);
}

PORTABLE void heap_clear(Ranked *heap, int32_t size) {
  for (int32_t i = 0; i < size; i++) {
    heap[i].score = -INFINITY;
    heap[i].index = NOTHING_RANKED;
  }
}

// Drops the root for `entry`. Returns the score that the next entry has to beat.
PORTABLE float heap_replace(Ranked *heap, int32_t size, Ranked entry) {
  float lowest = entry.score;
  int32_t at = 0;
  for (int32_t child = 1; child < size; at = child, child = 2 * at + 1) {
    Ranked worse = heap[child], other = heap[child + (child + 1 < size)];
    if (ranks_below(other, worse)) {
      worse = other;
      child++;
    }
    if (!ranks_below(worse, entry)) break;
    if (at == 0) lowest = worse.score;
    heap[at] = worse;
  }
  heap[at] = entry;
  return lowest;
}

PORTABLE void heap_sort(Ranked *heap, int32_t size) {
  while (--size > 0) {
    Ranked worst = heap[0];
    heap_replace(heap, size, heap[size]);
    heap[size] = worst;
  }
}
