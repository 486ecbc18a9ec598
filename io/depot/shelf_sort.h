// Makes a shelved matrix of batches of entries in any order, when the length of each row is known beforehand.
// Entries go to the rank that owns their row, gather in the stretch that their window will have, and are
// sorted there in the end.
#pragma once

#include "comm/comm.h"
#include "io/depot/shelf.h"

typedef struct {
  Comm *comm;
  Depot *depot;
  const int64_t *bounds;
  Sparse *matrix;
  // One bin for each window.
  int32_t bins;
  int64_t *first_rows, *next;
} ShelfSort;

// `counts` has all ranks' rows. `arena` owns the matrix, which gets the arrays that `like` has, and `memory`
// the bins.
Status shelf_sort_begin(ShelfSort *sort, Arena *arena, Arena *memory, const int64_t *counts,
                        const Entries *like);
// Collective.
Status shelf_sort_add(const ShelfSort *sort, const Entries *entries);
Status shelf_sort_finish(const ShelfSort *sort);
