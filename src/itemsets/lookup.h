// The counts of itemsets, for the consequents of rules. There may be more than memory holds.
#pragma once

#include "itemsets/ledger.h"

// A frequent itemset this large would have more subsets than can be listed.
enum { LOOKUP_SIZES = 64 };

// The itemsets of one size. A record is the count and then the items.
typedef struct {
  int64_t count, stride;
  Words held;  // One record in every `stride`.
  Spool all;   // Once that is more than 1.
} Records;

// May be closed as all zeros.
typedef struct {
  Records by_size[LOOKUP_SIZES];
  int64_t held_words;  // The most for one size.
  Ledger journal;      // With a checkpoint, the itemsets again for the next run.
} Lookup;

// For itemsets of 2 to `largest` items. It starts with those that the checkpoint has.
Status lookup_open(Lookup *lookup, int32_t largest, Checkpoint *checkpoint, Allowance allowance);
void lookup_close(Lookup *lookup);

// Fills the lookup from a search, whose order the look-ups rely on.
Sink lookup_sink(Lookup *lookup);

// The itemset has to be there. Several threads may ask at once.
Status lookup_count(const Lookup *lookup, const int32_t *items, int32_t size, int32_t *count);
