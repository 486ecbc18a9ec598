// The transactions as the search reads them: bitmaps if they are dense, lists if they are sparse.
#pragma once

#include "itemsets/bits.h"
#include "itemsets/dictionary.h"
#include "itemsets/goal.h"

typedef struct {
  int32_t width;         // The dictionary's items.
  int32_t *items;        // 0 to width, as the root's columns.
  int32_t *counts;       // Over all ranks. 0 for an item that is not searched.
  int32_t transactions;  // Over all ranks.
  int32_t longest;       // No transaction has more items.
  // Items that every transaction has, and that are not searched. The first are part of every itemset.
  int32_t *required, required_count;
  int32_t *extras, extra_count;

  bool is_split;  // This rank has only its own transactions.
  bool is_dense;  // Every item has a bitmap, and there are no lists.
  Bitmaps bitmaps;
  Lists lists;
  int64_t entry_count;
} Database;

// Whether bitmaps serve better than lists. A pair costs bitmaps an operation for every 512 transactions, and
// lists a step for each that has it. They meet near a density of 1 in 24, or 1 in 64 within a core's cache.
static inline bool favours_bitmaps(int64_t width, int64_t rows, int64_t entries) {
  enum { NARROW = 32, CACHED_BITS = 8 << 20 };
  int64_t bits = width * round_up(rows, VECTOR_BITS);
  return width <= NARROW || bits <= (bits <= CACHED_BITS ? 64 : 24) * entries;
}

typedef struct {
  const Goal *goal;
  const Dictionary *dictionary;
  Selection required;  // The transactions have been narrowed to those that have them all.
  int64_t room;        // The ranks exchange their parts if the whole takes no more bytes than this.
  bool for_gpu;        // Sparse data then gets bitmaps for its commonest items too.
} DatabasePlan;

// Collective.
Status database_build(Comm *comm, Arena *arena, const Transactions *transactions, const Census *census,
                      const DatabasePlan *plan, Database *database);
