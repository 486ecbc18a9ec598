// The counts of itemsets, for the consequents of rules. There may be more than memory holds.
#pragma once

#include "itemsets/ledger.h"

// A frequent itemset this large would have more subsets than can be listed.
enum { LOOKUP_SIZES = 64 };

// May be closed as all zeros.
typedef struct {
  Spool by_size[LOOKUP_SIZES];  // Each record is the count and then the items.
  Ledger journal;               // With a checkpoint, the same for the next run.
} Lookup;

// For itemsets of 2 to `largest` items. It starts with those that the checkpoint has.
Status lookup_open(Lookup *lookup, int32_t largest, Checkpoint *checkpoint, Allowance allowance);
void lookup_close(Lookup *lookup);

// Fills the lookup from a search, whose order the look-ups rely on.
Sink lookup_sink(Lookup *lookup);

// The itemset has to be there. Several threads may ask at once.
Status lookup_count(const Lookup *lookup, const int32_t *items, int32_t size, int32_t *count);
