#include "itemsets/filling.h"

#include <omp.h>
#include <stdlib.h>

#include "core/integers.h"

static Status measure_bundle(void *context, int64_t index, const int32_t *names, int64_t length) {
  const Filling *filling = context;
  int64_t entries = 0;
  for (int64_t at = 0; at < length; at++)
    entries += (names[at] == BASKET_END) | (filling->items[larger(0, names[at])] != NO_ITEM);
  filling->entries[index + 1] = entries;
  return NULL;
}

Status filling_measure(Filling *filling) {
  int64_t count = filling->transactions->bundles.count;
  TRY(transactions_visit(filling->transactions, 0, count, (Tour){measure_bundle, filling, 0}));
  for (int64_t i = 0; i < count; i++) filling->entries[i + 1] += filling->entries[i];
  return NULL;
}

Slice filling_slice(const Filling *filling, int64_t first, int64_t end) {
  int64_t vectors = larger(1, divide_up(filling->rows[end] - filling->rows[first], VECTOR_BITS));
  return (Slice){vectors * VECTOR_WORDS, filling->entries[end] - filling->entries[first], 0};
}

// Bundles from `first` on go to this rank's part of the bitmaps or the entries.
typedef struct {
  const Filling *filling;
  int64_t first;
  void *part;
  void *rooms;  // Each thread's is `stride` elements long.
  int64_t stride;
} Target;

// A tile is a vector of every item. Its words at either end may belong to other bundles too.
static void store_tile(const Bitmaps *bitmaps, const uint64_t *tile, int64_t words, uint64_t *to) {
  for (int32_t item = 0; item < bitmaps->items; item++, to += bitmaps->words, tile += VECTOR_WORDS)
    for (int64_t i = 0; i < words; i++)
      if (i > 0 && i < words - 1)
        to[i] = tile[i];
      else if (tile[i])
        __atomic_fetch_or(&to[i], tile[i], __ATOMIC_RELAXED);
}

// The first vector of a thread's room takes the items that have no bitmap.
static Status fill_bitmaps(void *context, int64_t index, const int32_t *names, int64_t length) {
  const Target *target = context;
  const Filling *filling = target->filling;
  const Bitmaps *bitmaps = &filling->database->bitmaps;
  const int32_t *items = filling->items, limit = bitmaps->items, *at = names;
  uint64_t *tile = (uint64_t *)target->rooms + target->stride * omp_get_thread_num();
  for (int64_t row = filling->rows[index] - filling->rows[target->first]; at < names + length;) {
    int64_t word = row / 64, bit = row % 64;
    memset(tile, 0, target->stride * sizeof *tile);
    for (; bit < VECTOR_BITS && at < names + length; bit++, row++, at++)
      for (; *at != BASKET_END; at++) {
        int32_t item = items[*at];
        tile[(item < limit ? item + 1 : 0) * VECTOR_WORDS + bit / 64] |= (uint64_t)1 << bit % 64;
      }
    store_tile(bitmaps, tile + VECTOR_WORDS, divide_up(bit, 64), (uint64_t *)target->part + word);
  }
  return NULL;
}

static Status build_bitmaps(const Filling *filling, int64_t first, int64_t end) {
  SCOPED Arena scratch = {0};
  Comm *comm = filling->comm;
  const Bitmaps *bitmaps = &filling->database->bitmaps;
  uint64_t *bits = (uint64_t *)bitmaps->bits;
  int64_t stride = (int64_t)(bitmaps->items + 1) * VECTOR_WORDS,
          *starts = NEW(&scratch, int64_t, comm->size + 1);
  uint64_t *tiles = NEW(&scratch, uint64_t, stride * omp_get_max_threads());
  TRY(arena_status(&scratch));
  TRY(comm_starts(comm, filling_slice(filling, first, end).words, starts));
  Target target = {filling, first, bits + starts[comm->rank], tiles, stride};
  TRY(transactions_visit(filling->transactions, first, end, (Tour){fill_bitmaps, &target, 0}));
  for (int32_t item = 0; item < bitmaps->items; item++)
    TRY(comm_share(comm, bits + item * bitmaps->words, starts, sizeof *bits));
  return NULL;
}

// Of distinct items. In a short row each goes to the place that counting gives it, which takes no branches.
static void sort_row(int32_t *row, int32_t length) {
  enum { SHORT = 64, LANES = 8 };
  if (length > SHORT) {
    qsort(row, length, sizeof *row, compare_numbers);
    return;
  }
  int32_t items[SHORT + LANES], places[SHORT];
  memcpy(items, row, length * sizeof *row);
  for (int i = 0; i < LANES; i++) items[length + i] = ROW_END;
  for (int32_t first = 0; first < length; first += LANES) {
    int32_t below[LANES] = {0};
    for (int32_t j = 0; j < length; j++)
#pragma omp simd
      for (int i = 0; i < LANES; i++) below[i] += items[j] < items[first + i];
    memcpy(places + first, below, sizeof below);
  }
  for (int32_t i = 0; i < length; i++) row[places[i]] = items[i];
}

// A row without a pair is left out, and the room that it leaves holds empty rows.
static Status fill_rows(void *context, int64_t index, const int32_t *names, int64_t name_count) {
  const Target *target = context;
  const Filling *filling = target->filling;
  // By item + 1: the last row that had it.
  int32_t *seen = (int32_t *)target->rooms + target->stride * omp_get_thread_num();
  int32_t *to = (int32_t *)target->part + (filling->entries[index] - filling->entries[target->first]);
  const int32_t *end = to + (filling->entries[index + 1] - filling->entries[index]), *items = filling->items;
  int32_t row = (int32_t)filling->rows[index];
  for (const int32_t *at = names; at < names + name_count; at++) {
    int32_t length = 0;
    for (seen[0] = ++row; *at != BASKET_END; at++) {
      int32_t item = to[length] = items[*at];
      length += seen[item + 1] != row;
      seen[item + 1] = row;
    }
    if (length < 2) continue;
    sort_row(to, length);
    to[length] = ROW_END;
    to += length + 1;
  }
  while (to < end) *to++ = ROW_END;
  return NULL;
}

// The lists of the rows among some of the entries.
typedef struct {
  int64_t first, end;
  int64_t *starts;
  uint32_t *rows;
} Index;

// Where part `part` of the entries starts, at the start of a row.
static int64_t part_start(const int32_t *entries, const Index *index, int parts, int part) {
  int64_t at = index->first + share_start(index->end - index->first, parts, part);
  while (at > index->first && entries[at - 1] != ROW_END) at++;
  return at;
}

static Status list_rows(const int32_t *entries, int64_t width, const Index *index) {
  SCOPED Arena scratch = {0};
  int parts = (int)smaller(omp_get_max_threads(), 1 + (index->end - index->first) / (width + 1));
  uint32_t *cursors = NEW(&scratch, uint32_t, parts * width), *rows = index->rows;
  TRY(arena_status(&scratch));
#pragma omp parallel for
  for (int part = 0; part < parts; part++)
    for (int64_t at = part_start(entries, index, parts, part),
                 end = part_start(entries, index, parts, part + 1);
         at < end; at++)
      if (entries[at] != ROW_END) cursors[part * width + entries[at]]++;
  for (int64_t item = 0, total = 0; item < width; index->starts[++item] = total)
    for (int part = 0; part < parts; part++) {
      uint32_t count = cursors[part * width + item];
      cursors[part * width + item] = (uint32_t)total;
      total += count;
    }
#pragma omp parallel for
  for (int part = 0; part < parts; part++)
    for (int64_t at = part_start(entries, index, parts, part),
                 end = part_start(entries, index, parts, part + 1);
         at < end; at++)
      for (uint32_t row = (uint32_t)at; entries[at] != ROW_END; at++) {
        uint32_t *slot = rows + cursors[part * width + entries[at]]++;
        __builtin_prefetch(slot + 16, 1);
        *slot = row;
      }
  return NULL;
}

static int64_t largest_part(const Comm *comm, const int64_t *bounds) {
  int64_t most = 0;
  for (int rank = 0; rank < comm->size; rank++) most = larger(most, bounds[rank + 1] - bounds[rank]);
  return most;
}

// Each rank lists its own rows, and every rank joins those lists. `bounds` are the ranks' entries.
static Status list_rows_together(Comm *comm, const int32_t *entries, int64_t width, const int64_t *bounds,
                                 const Index *whole) {
  SCOPED Arena scratch = {0};
  int64_t most = largest_part(comm, bounds), start_bytes = (width + 1) * (int64_t)sizeof(int64_t);
  // A message is the starts, and then the rows.
  char *sent = NEW(&scratch, char, start_bytes + 4 * most),
       *got = NEW(&scratch, char, start_bytes + 4 * most);
  int64_t *cursors = NEW(&scratch, int64_t, width + 1);
  TRY(arena_status(&scratch));
  Index own = {bounds[comm->rank], bounds[comm->rank + 1], (int64_t *)sent, (uint32_t *)(sent + start_bytes)};
  TRY(list_rows(entries, width, &own));
  memcpy(whole->starts, own.starts, start_bytes);
  TRY(comm_reduce_integers(comm, whole->starts, width + 1, COMM_SUM));
  memcpy(cursors, whole->starts, start_bytes);
  for (int distance = 0; distance < comm->size; distance++) {
    int from = (comm->rank + distance) % comm->size, to = (comm->rank + comm->size - distance) % comm->size;
    TRY(comm_exchange(comm, &(Message){to, sent, start_bytes + 4 * (own.end - own.first)}, 1,
                      &(Message){from, got, start_bytes + 4 * (bounds[from + 1] - bounds[from])}, 1));
    const int64_t *starts = (const int64_t *)got;
#pragma omp parallel for schedule(dynamic, 16)
    for (int64_t item = 0; item < width; item++) {
      int64_t count = starts[item + 1] - starts[item];
      memcpy(whole->rows + cursors[item], got + start_bytes + 4 * starts[item], 4 * count);
      cursors[item] += count;
    }
  }
  return NULL;
}

static Status build_lists(const Filling *filling, int64_t first, int64_t end) {
  SCOPED Arena scratch = {0};
  Comm *comm = filling->comm;
  const Database *database = filling->database;
  int64_t stride = round_up(database->width + 1, 16), *bounds = NEW(&scratch, int64_t, comm->size + 1);
  int32_t *seen = NEW(&scratch, int32_t, stride * omp_get_max_threads());
  int32_t *entries = (int32_t *)database->lists.entries;
  TRY(arena_status(&scratch));
  TRY(comm_starts(comm, filling_slice(filling, first, end).entries, bounds));
  Target target = {filling, first, entries + bounds[comm->rank], seen, stride};
  TRY(transactions_visit(filling->transactions, first, end, (Tour){fill_rows, &target, 0}));
  Index whole = {0, bounds[comm->size], (int64_t *)database->lists.starts, (uint32_t *)database->lists.rows};
  TRY(comm_share(comm, entries, bounds, sizeof *entries));
  // A rank that has most of the rows would only keep the others waiting.
  if (3 * largest_part(comm, bounds) >= 2 * whole.end) return list_rows(entries, database->width, &whole);
  return list_rows_together(comm, entries, database->width, bounds, &whole);
}

Status filling_run(const Filling *filling, int64_t first, int64_t end) {
  if (filling->database->bitmaps.items) TRY(build_bitmaps(filling, first, end));
  return filling->database->is_dense ? NULL : build_lists(filling, first, end);
}
