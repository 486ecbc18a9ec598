// Runs a search in rounds, within a limit on memory, and hands over its finds in order.
#pragma once

#include "itemsets/crew.h"

typedef struct {
  Job *job;
  Database *database;
  Allowance allowance;  // For pending work, and finds that wait their turn.
  bool has_device;  // If not, the search starts on the CPU and calls job_choose_device when it knows more.
  Counter counter;

  // The search at hand. Between two calls its agenda and its walkers' tallies are all that it has done.
  Goal *goal;
  Sink sink;
  Crew crew;
  Agenda agenda;
  Tasks tasks;
  Progress progress;
  int64_t found;
  double searched;    // Seconds, without those that the sink took.
  double gpu_called;  // 0 if it has not been.
  int64_t cells;      // As many as a batch can count in good time.
  double quickest_batch;
} Searcher;

// Follows the setting of the members above the counter.
Status searcher_open(Searcher *searcher);
void searcher_close(Searcher *searcher);
// Collective. For when the searches have ended before they had to choose.
Status searcher_settle_device(Searcher *searcher);

// Begins a search: at the root, or with the agenda in `source` unless that is NULL. Finds go to rank 0's
// sink, which may raise the goal's `least`.
Status searcher_begin(Searcher *searcher, Goal *goal, Printer printer, Sink sink, const Source *source);

// Collective. Goes on for a round, and then until the clock shows `until`. If that is negative, the round
// leaves half of its tasks.
Status searcher_advance(Searcher *searcher, double until, bool *has_ended);

// Moves what this rank has counted or printed so far to `tally`.
void searcher_collect(Searcher *searcher, Tally *tally);
