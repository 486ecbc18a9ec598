// The transactions as the search reads them: bitmaps if they are dense, lists if they are sparse.
#pragma once

#include "itemsets/bits.h"
#include "itemsets/dictionary.h"
#include "itemsets/goal.h"

// Some of the transactions, in one stretch of memory.
typedef struct {
  int64_t words, entries;  // Of each bitmap, and of the lists.
  int64_t offset;          // On the shelf.
} Slice;

typedef struct {
  int32_t width;         // The dictionary's items.
  int32_t *items;        // 0 to width, as the root's columns.
  int32_t *counts;       // Over all ranks. 0 for an item that is not searched.
  int32_t transactions;  // Over all ranks.
  int32_t longest;       // No transaction has more items.
  // Items that every transaction has, and that are not searched. The first are part of every itemset.
  int32_t *required, required_count;
  int32_t *extras, extra_count;

  bool is_split;  // This rank has only its own transactions, and maybe only a slice of them at a time.
  bool is_dense;  // Every item has a bitmap, and there are no lists.
  Slice *slices;
  int64_t slice_count;
  Spool shelf;  // Has the slices if there are several.
  char *room;   // Has one, as these see it.
  int64_t room_bytes;
  Bitmaps bitmaps;
  Lists lists;
  int64_t view_bytes;  // What each thread may take for the transactions of its classes.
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
  Allowance allowance;
  int64_t room;  // The database is split if the whole takes more bytes than this.
  bool for_gpu;  // Sparse data then gets bitmaps for its commonest items too.
} DatabasePlan;

// Collective. database_close follows whatever the outcome.
Status database_build(Comm *comm, Arena *arena, const Transactions *transactions, const Census *census,
                      const DatabasePlan *plan, Database *database);
void database_close(Database *database);

int64_t slice_bytes(const Database *database, const Slice *slice);
// Points into a slice that lies at `base`, on any device.
void slice_locate(const Database *database, const Slice *slice, const char *base, Bitmaps *bitmaps,
                  Lists *lists);
// Brings a slice into the room.
Status database_load(Database *database, int64_t slice);
