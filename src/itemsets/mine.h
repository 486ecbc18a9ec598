// From transactions to written itemsets or rules.
#pragma once

#include "comm/job.h"
#include "itemsets/results.h"

typedef struct {
  Goal goal;      // Without its `least` and `consequents`. With `only_counts`, nothing is written.
  int64_t count;  // The threshold is the higher of these two.
  Ratio support;
  Ratio lift;
  Selection required, excluded, consequents;
  int order;    // As in Results.
  int64_t top;  // 0 for all.
  Allowance allowance;
} Query;

// Collective, before the transactions are read: refuses an output that the checkpoint cannot go on with.
Status itemsets_check_output(Checkpoint *checkpoint, const Query *query, Output *output);

// Collective. Fills in the job's result. The transactions are closed as soon as they have been read.
Status itemsets_mine(Checkpoint *checkpoint, Transactions *transactions, const Query *query,
                     const Output *output);
