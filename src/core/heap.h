// The best candidates so far, in a heap with the worst of them at the root.
#pragma once

#include <math.h>

#include "core/basics.h"

typedef struct {
  float score;
  int32_t index;  // NOTHING_RANKED where the candidates ran out.
} Ranked;

enum { NOTHING_RANKED = -1 };

PORTABLE bool ranks_below(Ranked a, Ranked b) {
  return a.score < b.score || (a.score == b.score && a.index > b.index);
}

PORTABLE void heap_clear(IN_BUFFER Ranked *heap, int32_t size) {
  for (int32_t i = 0; i < size; i++) {
    heap[i].score = -INFINITY;
    heap[i].index = NOTHING_RANKED;
  }
}

// Drops the root for `entry`. Returns the score that the next entry has to beat.
PORTABLE float heap_replace(IN_BUFFER Ranked *heap, int32_t size, Ranked entry) {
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

PORTABLE void heap_sort(IN_BUFFER Ranked *heap, int32_t size) {
  while (--size > 0) {
    Ranked worst = heap[0];
    heap_replace(heap, size, heap[size]);
    heap[size] = worst;
  }
}
