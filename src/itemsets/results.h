// What becomes of a search's finds on rank 0: rules are completed and filtered, then all is ranked if that is
// wanted, counted and written.
#pragma once

#include "itemsets/dictionary.h"
#include "itemsets/listing.h"
#include "itemsets/lookup.h"
#include "itemsets/press.h"
#include "itemsets/sorter.h"
#include "itemsets/tally.h"

enum { UNSORTED = -1 };

typedef struct {
  Goal *goal;
  const Dictionary *dictionary;
  int32_t transactions;
  Allowance allowance;
  int order;    // A RuleColumn, or UNSORTED.
  int64_t top;  // 0 for all.
  // For rules.
  Ratio lift;
  const int32_t *required;  // Items; NO_ITEM for one that is not frequent.
  int32_t required_count;
  int32_t largest_consequent;
  const Listing *table;  // The outlet's, if that writes a table.
  Sink outlet;           // Takes nothing if nothing is written.
  Tally *tally;

  Lookup lookup;
  Sorter sorter;
  // For the top by count: how many finds have each grade of count, and how many have the goal's `least` or
  // more.
  int64_t *by_grade, contenders;
  int32_t grades, grade_width;
} Results;

// For rank 0. Follows the setting of the members above the lookup, and goes on from the checkpoint if that
// was resumed.
Status results_open(Results *results, Arena *arena, Checkpoint *checkpoint);
Status results_store(Results *results, Store *store);
// Also if they were never opened.
void results_close(Results *results);

// Whether each find can be judged and printed alone, wherever it is found.
bool results_are_printed(const Results *results);
// For a table that goes to `path`.
Printer results_printer(const Results *results, const char *path);
Sink results_sink(Results *results);
// For rank 0, once all finds have been taken in an order that is not UNSORTED: passes some on.
Status results_advance(Results *results, bool *has_ended);
