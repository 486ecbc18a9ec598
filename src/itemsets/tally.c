#include "itemsets/tally.h"

#include <math.h>
#include <string.h>

Status tally_create(Arena *arena, int32_t longest, Tally *tally) {
  *tally = (Tally){.longest = longest,
                   .itemsets = NEW(arena, double, longest + 1),
                   .counts = NEW(arena, double, longest + 1)};
  return arena_status(arena);
}

void tally_spread(Tally *tally, int32_t size, int32_t free_items, double itemsets, double counts) {
  long double ways = 1;
  for (int32_t taken = 0; taken <= free_items; taken++) {
    tally->itemsets[size + taken] += (double)(ways * itemsets);
    tally->counts[size + taken] += (double)(ways * counts);
    ways = roundl(ways * (free_items - taken) / (taken + 1));
  }
}

static void clear(Tally *tally) {
  memset(tally->small, 0, sizeof tally->small);
  memset(tally->itemsets, 0, (tally->longest + 1) * sizeof(double));
  memset(tally->counts, 0, (tally->longest + 1) * sizeof(double));
}

void tally_collect(Tally *total, Tally *part, const Goal *goal) {
  for (int size = 0; size < TALLY_SIDE; size++)
    for (int free_items = 0; free_items < TALLY_SIDE; free_items++) {
      const int64_t *sums = part->small[size][free_items];
      if (sums[0]) tally_spread(part, size, free_items, (double)sums[0], (double)sums[1]);
    }
  for (int32_t size = goal->min_size; size <= smaller(goal->max_size, part->longest); size++) {
    total->itemsets[size] += part->itemsets[size];
    total->counts[size] += part->counts[size];
  }
  clear(part);
}

Status tally_reduce(Comm *comm, Tally *tally) {
  TRY(comm_reduce_doubles(comm, tally->itemsets, tally->longest + 1, COMM_SUM));
  TRY(comm_reduce_doubles(comm, tally->counts, tally->longest + 1, COMM_SUM));
  if (comm->rank != 0) clear(tally);
  return NULL;
}
