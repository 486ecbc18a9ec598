// What becomes of a search's finds on rank 0: rules are completed and filtered, then all is ranked if that is
// wanted, counted and written.
#pragma once

#include "itemsets/dictionary.h"
#include "itemsets/listing.h"
#include "itemsets/lookup.h"
#include "itemsets/sorter.h"
#include "itemsets/tally.h"

enum { UNSORTED = -1 };

typedef struct {
  Goal *goal;
  const Dictionary *dictionary;
  int32_t transactions;
  int64_t memory;
  int order;    // A RuleColumn, or UNSORTED.
  int64_t top;  // 0 for all.
  // For rules.
  Ratio lift;
  const int32_t *required;  // Items; NO_ITEM for one that is not frequent.
  int32_t required_count;
  Lookup lookup;

  Listing *listing;  // NULL if nothing is written.
  Tally *tally;
  Sorter sorter;
  // For the top by count: how many finds have each count, and how many have the goal's `least` or more.
  int64_t *by_count, contenders;
} Results;

// Follows the setting of the members above the sorter.
Status results_open(Results *results, Arena *arena);
Sink results_sink(Results *results);
Status results_finish(Results *results);
void results_free(Results *results);
