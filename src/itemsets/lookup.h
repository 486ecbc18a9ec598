// The counts of itemsets, for the consequents of rules. They are kept in mapped temporary files, one for each
// size, so there may be more than memory holds.
#pragma once

#include <stdio.h>

#include "itemsets/goal.h"

// A frequent itemset this large would have more subsets than can be listed.
enum { LOOKUP_SIZES = 64 };

typedef struct {
  struct LookupFile {
    FILE *file;
    int64_t count;
    int32_t *records;  // Each is the count and then the items.
  } by_size[LOOKUP_SIZES];
} Lookup;

// Fills the lookup from a search, whose order the look-ups rely on. lookup_map ends that.
Sink lookup_sink(Lookup *lookup);
Status lookup_map(Lookup *lookup);

// The itemset has to be there.
int32_t lookup_count(const Lookup *lookup, const int32_t *items, int32_t size);

// Gives back the pages that look-ups have brought in, if they can be more than `memory`.
void lookup_trim(const Lookup *lookup, int64_t memory);
void lookup_free(Lookup *lookup);
