#include "io/depot/pile.h"

#include <string.h>

#include "comm/partition.h"

// A row is worked on whole. Up to this length it may exceed the room, and counts toward the fixed part.
enum { FREE_ROW_ENTRIES = 1 << 18 };

typedef struct PileBatch {
  Rack rack;
  int64_t count;
} PileBatch;

Status pile_add(Pile *pile, const Entries *entries) {
  int64_t count = pile->batch_count++;
  if (!pile->depot) return pile_put_back(pile, count, entries);
  if ((count & (count - 1)) == 0)
    pile->batches = arena_resize(pile->arena, pile->batches, count, 2 * count + 1, sizeof(PileBatch));
  TRY(arena_status(pile->arena));
  pile->batches[count].rack = rack_make(pile->depot, entries->count, entries);
  return pile_put_back(pile, count, entries);
}

Status pile_take(const Pile *pile, int64_t batch, Arena *arena, Entries *entries) {
  *entries = pile->held;
  if (!pile->depot) return NULL;
  const PileBatch *taken = &pile->batches[smaller(batch, pile->batch_count - 1)];
  return rack_read(&taken->rack, 0, batch < pile->batch_count ? taken->count : 0, arena, entries);
}

Status pile_put_back(Pile *pile, int64_t batch, const Entries *entries) {
  if (batch >= pile->batch_count) return NULL;
  if (!pile->depot) {
    pile->held = *entries;
    pile->count = entries->count;
    return NULL;
  }
  pile->count += entries->count - pile->batches[batch].count;
  pile->batches[batch].count = entries->count;
  return rack_write(&pile->batches[batch].rack, 0, entries, 0, entries->count);
}

static Status count_rows(Comm *comm, Arena *arena, const Pile *pile, int32_t rows, int64_t **counts) {
  *counts = NEW(arena, int64_t, rows);
  TRY(arena_status(arena));
  for (const PileBatch *batch = pile->batches; batch < pile->batches + pile->batch_count; batch++) {
    SCOPED Arena scratch = {0};
    Entries entries;
    Rack only_rows = batch->rack;
    for (RackArray array = RACK_COLUMNS; array < RACK_ARRAYS; array++) only_rows.places[array] = NO_PLACE;
    TRY(rack_read(&only_rows, 0, batch->count, &scratch, &entries));
    TRY(numbers_count(entries.rows, entries.count, rows, *counts));
  }
  return comm_reduce_integers(comm, *counts, rows, COMM_SUM);
}

Status pile_balance(Comm *comm, const Pile *pile, int32_t rows, int64_t **bounds) {
  if (!pile->depot || comm->size == 1) return partition_rows(comm, pile->arena, &pile->held, rows, bounds);
  SCOPED Arena scratch = {0};
  int64_t *counts = NULL;
  *bounds = NEW(pile->arena, int64_t, comm->size + 1);
  TRY(arena_status(pile->arena));
  TRY(count_rows(comm, &scratch, pile, rows, &counts));
  bounds_balance(counts, 0, rows, comm->size, *bounds);
  return NULL;
}

// The matrix's rack while it is filled. Each window's entries gather in the stretch that they will have.
typedef struct {
  const Sparse *matrix;
  int32_t count;
  int64_t *first_rows, *next;
} Bins;

static Status lay_out(Comm *comm, const Pile *pile, const int64_t *bounds, Sparse *matrix) {
  SCOPED Arena scratch = {0};
  int64_t *counts = NULL, longest = 0;
  TRY(count_rows(comm, &scratch, pile, (int32_t)bounds[comm->size], &counts));
  for (int64_t row = 0; row < bounds[comm->size]; row++) longest = larger(longest, counts[row]);
  if (longest > larger(pile->depot->room, FREE_ROW_ENTRIES))
    return REFUSE("one user or item has %lld ratings, which need --memory %lldM", (long long)longest,
                  (long long)divide_up(longest * DEPOT_ENTRY_BYTES, 1 << 20));
  int32_t first = (int32_t)bounds[comm->rank], rows = (int32_t)bounds[comm->rank + 1] - first;
  *matrix = (Sparse){first, rows, .offsets = NEW(pile->arena, int64_t, rows + 1),
                     .rack = NEW(pile->arena, Rack, 1)};
  Entries like;
  TRY(arena_status(pile->arena));
  TRY(pile_take(pile, pile->batch_count, &scratch, &like));
  for (int32_t row = 0; row < rows; row++) matrix->offsets[row + 1] = matrix->count += counts[first + row];
  *matrix->rack = rack_make(pile->depot, matrix->count, &like);
  return NULL;
}

static Status bins_make(Arena *arena, const Sparse *matrix, Bins *bins) {
  int64_t most = window_entries(shelf_depot(matrix));
  *bins = (Bins){.matrix = matrix};
  for (int32_t row = 0; row < matrix->rows; row = window_end(matrix, row, most)) bins->count++;
  bins->first_rows = NEW(arena, int64_t, bins->count + 1);
  bins->next = NEW(arena, int64_t, bins->count);
  TRY(arena_status(arena));
  for (int32_t bin = 0, row = 0; bin < bins->count; bin++) {
    bins->next[bin] = matrix->offsets[row];
    bins->first_rows[bin + 1] = row = window_end(matrix, row, most);
  }
  return NULL;
}

static Status bins_add(const Bins *bins, const Entries *entries) {
  SCOPED Arena scratch = {0};
  int64_t count = entries->count, *starts = NEW(&scratch, int64_t, bins->count + 1);
  int32_t *keys = NEW(&scratch, int32_t, count);
  Entries sorted = {count, NEW(&scratch, int32_t, count), NEW(&scratch, int32_t, count),
                    entries->values ? NEW(&scratch, float, count) : NULL,
                    entries->times ? NEW(&scratch, double, count) : NULL};
  TRY(arena_status(&scratch));
#pragma omp parallel for
  for (int64_t i = 0; i < count; i++)
    keys[i] = (int32_t)range_of(bins->first_rows, bins->count, entries->rows[i] - bins->matrix->first_row);
  SortPlan plan;
  TRY(sort_plan(&scratch, keys, count, 0, bins->count, starts, &plan));
  // A cache line apart, as the threads write them all the time.
  int64_t pitch = bins->count + 8, *cursors = NEW(&scratch, int64_t, plan.parts * pitch);
  TRY(arena_status(&scratch));
#pragma omp parallel for
  for (int64_t part = 0; part < plan.parts; part++) {
    int64_t *next =
        memcpy(cursors + part * pitch, plan.cursors + part * bins->count, bins->count * sizeof *next);
    for (int64_t i = share_start(count, plan.parts, part), end = share_start(count, plan.parts, part + 1);
         i < end; i++)
      entries_put(&sorted, next[keys[i]]++, entries, i);
  }
  for (int32_t bin = 0; bin < bins->count; bin++) {
    TRY(rack_write(bins->matrix->rack, bins->next[bin], &sorted, starts[bin], starts[bin + 1] - starts[bin]));
    bins->next[bin] += starts[bin + 1] - starts[bin];
  }
  return NULL;
}

// In a sorted file, all ranks' entries may be for one rank. So they send in groups that no rank overflows
// from.
static Status deliver(Comm *comm, Arena *arena, const Entries *entries, const int64_t *bounds,
                      const Bins *bins) {
  int64_t *shares = NEW(arena, int64_t, comm->size), largest = 0, *all = NULL;
  TRY(arena_status(arena));
  for (int64_t i = 0; i < entries->count; i++)
    largest = larger(largest, ++shares[range_of(bounds, comm->size, entries->rows[i])]);
  TRY(comm_gather(comm, arena, &largest, sizeof largest, (void **)&all));
  for (int first = 0, end = 0; first < comm->size; first = end) {
    for (int64_t sum = all[end++]; end < comm->size && sum + all[end] <= shelf_depot(bins->matrix)->room;)
      sum += all[end++];
    SCOPED Arena scratch = {0};
    Entries moved = *entries;
    if (comm->rank < first || comm->rank >= end) moved.count = 0;
    TRY(partition_send(comm, &scratch, &moved, bounds));
    TRY(bins_add(bins, &moved));
  }
  return NULL;
}

static Status sort_bin(const Bins *bins, int32_t bin) {
  SCOPED Arena scratch = {0};
  const Sparse *matrix = bins->matrix;
  int32_t first = (int32_t)bins->first_rows[bin], end = (int32_t)bins->first_rows[bin + 1];
  int64_t at = matrix->offsets[first];
  Entries entries;
  Sparse part;
  TRY(rack_read(matrix->rack, at, matrix->offsets[end] - at, &scratch, &entries));
  TRY(sparse_from_entries(&scratch, entries, matrix->first_row + first, end - first, &part));
  return rack_write(matrix->rack, at, &(Entries){0, NULL, part.indices, part.values, part.times}, 0,
                    part.count);
}

Status pile_sort(Comm *comm, Pile *pile, const int64_t *bounds, Sparse *matrix) {
  if (!pile->depot) return partition_matrix(comm, pile->arena, pile->held, bounds, matrix);
  SCOPED Arena memory = {0};
  Bins bins;
  int64_t batches = pile->batch_count;
  TRY(comm_reduce_integers(comm, &batches, 1, COMM_MAX));
  TRY(lay_out(comm, pile, bounds, matrix));
  TRY(bins_make(&memory, matrix, &bins));
  for (int64_t batch = 0; batch < batches; batch++) {
    SCOPED Arena scratch = {0};
    Entries entries;
    TRY(pile_take(pile, batch, &scratch, &entries));
    // A copy, as the last batch still has to tell which arrays there are.
    if (batch < pile->batch_count) rack_release((Rack[]){pile->batches[batch].rack});
    TRY(comm->size == 1 ? bins_add(&bins, &entries) : deliver(comm, &scratch, &entries, bounds, &bins));
  }
  for (int32_t bin = 0; bin < bins.count; bin++) TRY(sort_bin(&bins, bin));
  rack_drop(matrix->rack, RACK_ROWS);
  return NULL;
}
