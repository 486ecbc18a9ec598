// A rank's entries in any order, on their way to the ranks that own their rows. With a depot they come in
// batches and wait there; without one there is a single batch, which stays where it is. Their order is batch,
// rank, and every rank has a depot or none has.
#pragma once

#include "comm/comm.h"
#include "io/depot/shelf.h"

typedef struct {
  Arena *arena;
  Depot *depot;
  Entries held;  // Without a depot.
  struct PileBatch *batches;
  int64_t batch_count, count;
  bool is_timed;  // Some time is a number.
} Pile;

// The arena to make the next batch in.
static inline Arena *pile_arena(const Pile *pile, Arena *passing) {
  return pile->depot ? passing : pile->arena;
}

// Every rank adds one batch at least. A depot does not get times that are all NaN.
Status pile_add(Pile *pile, const Entries *entries);

// For changing a batch, which may get shorter. One past the last is empty.
Status pile_take(const Pile *pile, int64_t batch, Arena *arena, Entries *entries);
Status pile_put_back(Pile *pile, int64_t batch, const Entries *entries);

// Collective: as partition_rows.
Status pile_balance(Comm *comm, const Pile *pile, int32_t rows, int64_t **bounds);

// Collective: as partition_matrix, and uses the pile up. With a depot the matrix is shelved. It has
// times only if one on any rank is a number.
Status pile_sort(Comm *comm, Pile *pile, const int64_t *bounds, Sparse *matrix);
