// Sums sparse rows on the host. Each thread adds up one row at a time in a dense array, where the frequent
// words share a few cache lines, and two levels of bits then give the row's columns in order.
#pragma once

#include "core/arena.h"
#include "text/kernels.h"

typedef struct {
  uint64_t *sums;
  uint64_t *bits, *groups;  // A bit for each sum that is set, and one for each 64 of those.
} Accumulator;

static inline void accumulate(const Accumulator *accumulator, uint32_t column, uint64_t weight) {
  accumulator->sums[column] += weight;
  accumulator->bits[column / 64] |= (uint64_t)1 << column % 64;
  accumulator->groups[column / 4096] |= (uint64_t)1 << column / 64 % 64;
}

typedef struct Collector {
  int32_t words;
  int threads;
  uint64_t *accumulators;
  RowSums draft;  // With gaps between the rows.
} Collector;

// For a dynamic schedule: a piece has a few long rows or very many short ones.
static inline int rows_per_task(const RowSums *rows) { return 1 + rows->rows / 1024; }

// Allocates rows of `room` entries, as many as a piece may have.
void row_sums_allocate(Arena *arena, int32_t words, int64_t room, RowSums *rows);

// Uses as many threads as have accumulators within `memory_bytes`, and at least one.
Status collector_create(Arena *arena, int32_t words, int64_t room, int64_t memory_bytes,
                        Collector *collector);

// On entry offsets[i + 1] holds the most entries that row i can have, `room` at most in all.
typedef void RowAdder(Accumulator accumulator, int32_t index, const void *context);
void collector_run(const Collector *collector, const RowSums *rows, RowAdder *add, const void *context);
