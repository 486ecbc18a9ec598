#include "io/depot/pile.h"

#include <math.h>

#include "comm/partition.h"
#include "io/depot/shelf_sort.h"

typedef struct PileBatch {
  Rack rack;
  int64_t count;
} PileBatch;

static bool has_any_time(const Entries *entries) {
  enum { PIECE = 1 << 16 };
  const double *times = entries->times;
  int any = 0;
  if (!times) return false;
#pragma omp parallel for reduction(| : any)
  for (int64_t first = 0; first < entries->count; first += PIECE)
    for (int64_t at = first, end = any ? first : smaller(first + PIECE, entries->count); at < end; at++)
      any |= !isnan(times[at]);
  return any;
}

Status pile_add(Pile *pile, const Entries *entries) {
  int64_t count = pile->batch_count++;
  Entries stored = *entries;
  if (has_any_time(entries))
    pile->is_timed = true;
  else
    stored.times = NULL;
  if (!pile->depot) return pile_put_back(pile, count, entries);
  if ((count & (count - 1)) == 0)
    pile->batches = arena_resize(pile->arena, pile->batches, count, 2 * count + 1, sizeof(PileBatch));
  TRY(arena_status(pile->arena));
  pile->batches[count].rack = rack_make(pile->depot, entries->count, &stored);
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

// As pile_take, but with times in every batch or in none.
static Status take_alike(const Pile *pile, int64_t batch, Arena *arena, Entries *entries) {
  TRY(pile_take(pile, batch, arena, entries));
  if (!pile->is_timed || entries->times) return NULL;
  entries->times = NEW(arena, double, entries->count);
  TRY(arena_status(arena));
  for (int64_t at = 0; at < entries->count; at++) entries->times[at] = NAN;
  return NULL;
}

Status pile_sort(Comm *comm, Pile *pile, const int64_t *bounds, Sparse *matrix) {
  int64_t is_timed = pile->is_timed;
  TRY(comm_reduce_integers(comm, &is_timed, 1, COMM_MAX));
  if (!(pile->is_timed = is_timed)) {
    arena_release(pile->arena, pile->held.times);
    pile->held.times = NULL;
  }
  if (!pile->depot) return partition_matrix(comm, pile->arena, pile->held, bounds, matrix);
  SCOPED Arena memory = {0};
  int64_t batches = pile->batch_count, *counts = NULL;
  Entries like;
  ShelfSort sort = {comm, pile->depot, bounds, .matrix = matrix};
  TRY(comm_reduce_integers(comm, &batches, 1, COMM_MAX));
  TRY(count_rows(comm, &memory, pile, (int32_t)bounds[comm->size], &counts));
  TRY(take_alike(pile, pile->batch_count, &memory, &like));
  TRY(shelf_sort_begin(&sort, pile->arena, &memory, counts, &like));
  arena_release(&memory, counts);
  for (int64_t batch = 0; batch < batches; batch++) {
    SCOPED Arena scratch = {0};
    Entries entries;
    TRY(take_alike(pile, batch, &scratch, &entries));
    // A copy, as the last batch still has to tell which arrays there are.
    if (batch < pile->batch_count) rack_release((Rack[]){pile->batches[batch].rack});
    TRY(shelf_sort_add(&sort, &entries));
  }
  return shelf_sort_finish(&sort);
}
