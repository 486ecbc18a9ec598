// Sorts finds, however many: sorted runs go to a ledger, and are merged from there in short steps. Equal
// finds keep their order.
#pragma once

#include "itemsets/ledger.h"

// The part of a run that has not been merged yet.
typedef struct {
  int64_t next, end;
} SortedRun;

// Runs `first` to `first + count` are on their way to a run that begins at `start`, or if they are all, to
// the sink.
typedef struct {
  int64_t first, count, start, taken;
} Merge;

typedef struct {
  // The highest key comes first. `compare`, unless NULL, orders equal keys.
  double (*key)(const void *context, const Find *find);
  int (*compare)(const void *context, const Find *a, const Find *b);
  const void *context;
  int64_t memory;
  int64_t wanted;  // Only so many of the first are kept.

  Ledger ledger;
  Words held;
  int64_t held_count;
  Words runs;  // Of SortedRun.
  Merge merge;
} Sorter;

// Follows the setting of the members above the ledger. Goes on from the checkpoint, if that was resumed.
Status sorter_open(Sorter *sorter, Checkpoint *checkpoint, const char *scratch);
void sorter_close(Sorter *sorter);
Status sorter_store(Sorter *sorter, Store *store);

Status sorter_add(Sorter *sorter, const Find *find);
// Once all are added: merges a batch. The sink gets the finds in order.
Status sorter_advance(Sorter *sorter, Sink sink, bool *has_ended);
