// Counts itemsets by size. With f free items, one itemset stands for 2^f that have the same count.
#pragma once

#include "comm/comm.h"
#include "itemsets/goal.h"

enum { TALLY_SIDE = 24 };

typedef struct {
  int64_t small[TALLY_SIDE][TALLY_SIDE][2];  // By size and free items: itemsets, and the sum of their counts.
  int32_t longest;
  double *itemsets, *counts;  // By size, up to `longest`.
} Tally;

Status tally_create(Arena *arena, int32_t longest, Tally *tally);
void tally_spread(Tally *tally, int32_t size, int32_t free_items, double itemsets, double counts);

static inline void tally_add(Tally *tally, int32_t size, int32_t free_items, int32_t count) {
  if (size < TALLY_SIDE && free_items < TALLY_SIDE) {
    tally->small[size][free_items][0]++;
    tally->small[size][free_items][1] += count;
  } else {
    tally_spread(tally, size, free_items, 1, count);
  }
}

// Moves what `part` holds within the goal's sizes to the arrays of `total`, which is as long.
void tally_collect(Tally *total, Tally *part, const Goal *goal);
// Collective: moves the sums of the arrays to rank 0.
Status tally_reduce(Comm *comm, Tally *tally);
