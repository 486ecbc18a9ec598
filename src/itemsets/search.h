// Runs a search in rounds, within a limit on memory, and hands over its finds in order.
#pragma once

#include "itemsets/crew.h"

typedef struct {
  Job *job;
  const Database *database;
  int64_t memory;   // For pending work, and finds that wait their turn.
  bool has_device;  // If not, the search starts on the CPU and calls job_choose_device when it knows more.
  Counter counter;
} Searcher;

Status searcher_open(Searcher *searcher);
void searcher_close(Searcher *searcher);
// Collective. For when the searches have ended before they had to choose.
Status searcher_settle_device(Searcher *searcher);

// Collective. Finds go to rank 0's sink, which may raise the goal's `least`. If the goal only counts,
// this rank's share is added to `tally`.
Status searcher_run(Searcher *searcher, Goal *goal, Sink sink, Tally *tally);
