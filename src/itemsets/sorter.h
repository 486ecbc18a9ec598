// Sorts finds, however many: what outgrows its memory goes to disk in sorted runs. Equal finds keep their
// order.
#pragma once

#include <stdio.h>

#include "core/words.h"
#include "itemsets/goal.h"

// Runs are merged whenever there are MERGED_RUNS of one generation, so few are ever open.
enum { MERGED_RUNS = 16, MOST_RUNS = 16 * MERGED_RUNS };

typedef struct {
  FILE *file;
  int64_t left;
  int generation;
} SortedRun;

typedef struct {
  // The highest key comes first. `compare`, unless NULL, orders equal keys.
  double (*key)(const void *context, const Find *find);
  int (*compare)(const void *context, const Find *a, const Find *b);
  const void *context;
  int64_t memory;
  int64_t wanted;  // Only so many of the first are kept.

  Words held;
  int64_t held_count;
  SortedRun runs[MOST_RUNS];
  int run_count;
} Sorter;

Status sorter_add(Sorter *sorter, const Find *find);
// Hands over the finds in order.
Status sorter_finish(Sorter *sorter, Sink sink);
void sorter_free(Sorter *sorter);
