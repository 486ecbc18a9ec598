#include "io/depot/shelf_sort.h"

#include <string.h>

#include "comm/partition.h"

// A row is worked on whole. Up to this length it may exceed the room, and counts toward the fixed part.
enum { FREE_ROW_ENTRIES = 1 << 18 };

static Status make_bins(ShelfSort *sort, Arena *memory) {
  const Sparse *matrix = sort->matrix;
  int64_t most = window_entries(sort->depot);
  for (int32_t row = 0; row < matrix->rows; row = window_end(matrix, row, most)) sort->bins++;
  sort->first_rows = NEW(memory, int64_t, sort->bins + 1);
  sort->next = NEW(memory, int64_t, sort->bins);
  TRY(arena_status(memory));
  for (int32_t bin = 0, row = 0; bin < sort->bins; bin++) {
    sort->next[bin] = matrix->offsets[row];
    sort->first_rows[bin + 1] = row = window_end(matrix, row, most);
  }
  return NULL;
}

Status shelf_sort_begin(ShelfSort *sort, Arena *arena, Arena *memory, const int64_t *counts,
                        const Entries *like) {
  const Comm *comm = sort->comm;
  Sparse *matrix = sort->matrix;
  int64_t longest = 0;
  for (int64_t row = 0; row < sort->bounds[comm->size]; row++) longest = larger(longest, counts[row]);
  if (longest > larger(sort->depot->room, FREE_ROW_ENTRIES))
    return REFUSE("one user or item has %lld ratings, which need --memory %lldM", (long long)longest,
                  (long long)divide_up(longest * DEPOT_ENTRY_BYTES, 1 << 20));
  int32_t first = (int32_t)sort->bounds[comm->rank], rows = (int32_t)sort->bounds[comm->rank + 1] - first;
  *matrix = (Sparse){first, rows, .offsets = NEW(arena, int64_t, rows + 1), .rack = NEW(arena, Rack, 1)};
  TRY(arena_status(arena));
  for (int32_t row = 0; row < rows; row++) matrix->offsets[row + 1] = matrix->count += counts[first + row];
  *matrix->rack = rack_make(sort->depot, matrix->count, like);
  return make_bins(sort, memory);
}

static Status add_own(const ShelfSort *sort, const Entries *entries) {
  SCOPED Arena scratch = {0};
  int64_t count = entries->count, *starts = NEW(&scratch, int64_t, sort->bins + 1);
  int32_t *keys = NEW(&scratch, int32_t, count);
  Entries sorted = {count, NEW(&scratch, int32_t, count), NEW(&scratch, int32_t, count),
                    entries->values ? NEW(&scratch, float, count) : NULL,
                    entries->times ? NEW(&scratch, double, count) : NULL};
  TRY(arena_status(&scratch));
#pragma omp parallel for
  for (int64_t i = 0; i < count; i++)
    keys[i] = (int32_t)range_of(sort->first_rows, sort->bins, entries->rows[i] - sort->matrix->first_row);
  SortPlan plan;
  TRY(sort_plan(&scratch, keys, count, 0, sort->bins, starts, &plan));
  // A cache line apart, as the threads write them all the time.
  int64_t pitch = sort->bins + 8, *cursors = NEW(&scratch, int64_t, plan.parts * pitch);
  TRY(arena_status(&scratch));
#pragma omp parallel for
  for (int64_t part = 0; part < plan.parts; part++) {
    int64_t *next =
        memcpy(cursors + part * pitch, plan.cursors + part * sort->bins, sort->bins * sizeof *next);
    for (int64_t i = share_start(count, plan.parts, part), end = share_start(count, plan.parts, part + 1);
         i < end; i++)
      entries_put(&sorted, next[keys[i]]++, entries, i);
  }
  for (int32_t bin = 0; bin < sort->bins; bin++) {
    TRY(rack_write(sort->matrix->rack, sort->next[bin], &sorted, starts[bin], starts[bin + 1] - starts[bin]));
    sort->next[bin] += starts[bin + 1] - starts[bin];
  }
  return NULL;
}

// In a sorted file, all ranks' entries may be for one rank. So they send in groups that no rank overflows
// from.
Status shelf_sort_add(const ShelfSort *sort, const Entries *entries) {
  Comm *comm = sort->comm;
  if (comm->size == 1) return add_own(sort, entries);
  SCOPED Arena memory = {0};
  int64_t *shares = NEW(&memory, int64_t, comm->size), largest = 0, *all = NULL;
  TRY(arena_status(&memory));
  for (int64_t i = 0; i < entries->count; i++)
    largest = larger(largest, ++shares[range_of(sort->bounds, comm->size, entries->rows[i])]);
  TRY(comm_gather(comm, &memory, &largest, sizeof largest, (void **)&all));
  for (int first = 0, end = 0; first < comm->size; first = end) {
    for (int64_t sum = all[end++]; end < comm->size && sum + all[end] <= sort->depot->room;)
      sum += all[end++];
    SCOPED Arena scratch = {0};
    Entries moved = *entries;
    if (comm->rank < first || comm->rank >= end) moved.count = 0;
    TRY(partition_send(comm, &scratch, &moved, sort->bounds));
    TRY(add_own(sort, &moved));
  }
  return NULL;
}

static Status sort_bin(const ShelfSort *sort, int32_t bin) {
  SCOPED Arena scratch = {0};
  const Sparse *matrix = sort->matrix;
  int32_t first = (int32_t)sort->first_rows[bin], end = (int32_t)sort->first_rows[bin + 1];
  int64_t at = matrix->offsets[first];
  Entries entries;
  Sparse part;
  TRY(rack_read(matrix->rack, at, matrix->offsets[end] - at, &scratch, &entries));
  TRY(sparse_from_entries(&scratch, entries, matrix->first_row + first, end - first, &part));
  if (part.indices == entries.columns) return NULL;  // They were in order.
  return rack_write(matrix->rack, at, &(Entries){0, NULL, part.indices, part.values, part.times}, 0,
                    part.count);
}

Status shelf_sort_finish(const ShelfSort *sort) {
  for (int32_t bin = 0; bin < sort->bins; bin++) TRY(sort_bin(sort, bin));
  rack_drop(sort->matrix->rack, RACK_ROWS);
  return NULL;
}
