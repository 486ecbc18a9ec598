// The co-occurrence matrix as the methods use it: each rank stocks the rows that it owns. All is collective.
#pragma once

#include "text/cooccur.h"
#include "text/vectors/owners.h"
#include "text/vectors/stock.h"

// The matrix, or its transpose. Rows rise within each batch.
typedef struct {
  Stock stock;
  double *sums;  // Of all rows.
} Orientation;

typedef struct {
  Owners owners;
  Orientation rows, columns;  // The latter is empty until counts_transpose, and if the matrix is symmetric.
  int64_t room;               // Pairs in a batch.
  int64_t memory_bytes;
  uint8_t *is_met;  // With several ranks: by column, whether this one has a pair there in either orientation.
                    // After counts_finish, these are of all ranks.
  int64_t pairs;
  uint64_t asymmetry;  // A hash in which a pair and its mirror image cancel.
  PairBuffer incoming, sorted;
  int32_t *keys;
  int64_t key_room;
  Arena memory, buffers;
} Counts;

// Uses up to half of `memory_bytes` until counts_finish, so that counting can have the rest.
Status counts_open(Counts *counts, Comm *comm, int32_t words, int64_t memory_bytes, const char *scratch);
void counts_close(Counts *counts);
#define SCOPED_COUNTS __attribute__((cleanup(counts_close)))

// A PairSink for Counts.
Status counts_add_rows(void *context, const PairRows *rows);
// Adds the first `count` of `incoming`, which has `room`. They are numbered by row, and in any order.
Status counts_add_incoming(Counts *counts, int64_t count);
Status counts_finish(Counts *counts);

// Sets `columns` to the transpose, which is made if the matrix differs from it.
Status counts_transpose(Counts *counts, Orientation **columns);

// Moves the pairs to `stock`: `groups` batches for the columns of each rank in turn, chosen at random.
Status counts_scatter(Counts *counts, uint64_t seed, Stock *stock, int64_t *groups);
