// Adds up runs, across ranks too, a range of rows at a time. A rank's last batch makes no run: its rows are
// summed when the merge reaches them, so the output starts early and the run takes no room.
#pragma once

#include "text/batches.h"
#include "text/runs.h"

// The caller sets the members up to `job`.
typedef struct {
  Comm *comm;
  Shelves *shelves;
  Run *runs;
  int64_t run_count;
  Batches *batch;  // NULL for none.
  const Collector *collector;
  const int64_t *counts;  // Of each word in the whole corpus.
  int64_t reach;          // The places in a window.
  int64_t room;           // The entries that a step may give.
  int32_t next_row;
  Job *job;  // Unless NULL, its report tells work and exchange apart.

  int64_t sources;  // Runs and batches, on all ranks.
  Buffer fresh, sent, received, links;
} Merge;

// These are collective.
Status merge_open(Merge *merge);
// Gives rank 0 the next rows, rank 1 those after them, and so on, until `next_row` is past the last.
Status merge_step(Merge *merge, RowSums *rows);
void merge_close(Merge *merge);
#define SCOPED_MERGE __attribute__((cleanup(merge_close)))
