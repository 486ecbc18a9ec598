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
  int order;       // As in Results.
  int64_t top;     // 0 for all.
  int64_t memory;  // Negative for no limit.
} Query;

// Collective. Fills in the job's result. The transactions' arena is freed as soon as they have been read.
Status itemsets_mine(Job *job, Arena *arena, Transactions *transactions, const Query *query,
                     const Output *output);
