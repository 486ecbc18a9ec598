// Writes transactions into the database's room, as bitmaps and as lists.
#pragma once

#include "itemsets/database.h"

typedef struct {
  Comm *comm;  // The ranks that fill one slice together, each with its own transactions.
  const Transactions *transactions;
  const int32_t *items;     // By name; NO_ITEM unless it is searched.
  int64_t *rows, *entries;  // Before each bundle. The second are those of the lists.
  Database *database;
} Filling;

// Sets `entries`, which have to be 0.
Status filling_measure(Filling *filling);

// The slice that bundles `first` to `end` of this rank make.
Slice filling_slice(const Filling *filling, int64_t first, int64_t end);

// Collective. The room has to be all zeros.
Status filling_run(const Filling *filling, int64_t first, int64_t end);
