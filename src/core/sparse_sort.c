// From entries in any order to sorted rows.
#include <omp.h>
#include <stdlib.h>
#include <string.h>

#include "core/sparse.h"

enum { SHORT_ROW = 48, RADIX_BITS = 8, RADIX = 1 << RADIX_BITS };

// One histogram per part, and so few parts that the histograms take no more room than the keys.
static Status count_in_parts(Arena *arena, const int32_t *keys, int64_t count, int32_t first_key,
                             int32_t key_count, SortPlan *plan) {
  plan->parts = (int)larger(1, smaller(omp_get_max_threads(), count / (key_count + 1)));
  plan->cursors = NEW(arena, int64_t, (int64_t)plan->parts * key_count);
  TRY(arena_status(arena));
#pragma omp parallel for
  for (int part = 0; part < plan->parts; part++) {
    int64_t *counts = plan->cursors + (int64_t)part * key_count;
    int64_t end = share_start(count, plan->parts, part + 1);
    for (int64_t i = share_start(count, plan->parts, part); i < end; i++) counts[keys[i] - first_key]++;
  }
  return NULL;
}

static void add_up_parts(const SortPlan *plan, int32_t key_count, int64_t *counts) {
#pragma omp parallel for
  for (int32_t key = 0; key < key_count; key++)
    for (int64_t part = 0; part < plan->parts; part++) counts[key] += plan->cursors[part * key_count + key];
}

Status numbers_count(const int32_t *numbers, int64_t count, int32_t limit, int64_t *counts) {
  if (count < limit) {
    for (int64_t i = 0; i < count; i++) counts[numbers[i]]++;
    return NULL;
  }
  SCOPED Arena scratch = {0};
  SortPlan plan;
  TRY(count_in_parts(&scratch, numbers, count, 0, limit, &plan));
  add_up_parts(&plan, limit, counts);
  return NULL;
}

Status sort_plan(Arena *arena, const int32_t *keys, int64_t count, int32_t first_key, int32_t key_count,
                 int64_t *offsets, SortPlan *plan) {
  TRY(count_in_parts(arena, keys, count, first_key, key_count, plan));
  memset(offsets, 0, (key_count + 1) * sizeof *offsets);
  add_up_parts(plan, key_count, offsets + 1);
  for (int32_t key = 0; key < key_count; key++) offsets[key + 1] += offsets[key];
#pragma omp parallel for
  for (int32_t key = 0; key < key_count; key++)
    for (int64_t part = 0, next = offsets[key]; part < plan->parts; part++) {
      int64_t *cursor = &plan->cursors[part * key_count + key], length = *cursor;
      *cursor = next;
      next += length;
    }
  return NULL;
}

static bool never_falls(const int32_t *numbers, int64_t count) {
  int falls = 0;
  for (int64_t i = 1; i < count; i++) falls |= numbers[i] < numbers[i - 1];
  return !falls;
}

// Most files come user by user with the items in order, and then nothing has to move.
static bool is_sorted(const Entries *entries) {
  enum { PIECE = 1 << 16 };
  int falls = 0;
#pragma omp parallel for reduction(| : falls)
  for (int64_t first = 1; first < entries->count; first += PIECE) {
    const int32_t *rows = entries->rows, *columns = entries->columns;
    int64_t end = falls ? first : smaller(first + PIECE, entries->count);
    for (int64_t i = first; i < end; i++)
      falls |= (rows[i] < rows[i - 1]) | ((rows[i] == rows[i - 1]) & (columns[i] < columns[i - 1]));
  }
  return !falls;
}

static void find_offsets(const Entries *sorted, Sparse *matrix) {
#pragma omp parallel for
  for (int64_t i = 0; i <= sorted->count; i++) {
    int32_t before = i > 0 ? sorted->rows[i - 1] - matrix->first_row : -1;
    int32_t here = i < sorted->count ? sorted->rows[i] - matrix->first_row : matrix->rows;
    while (before < here) matrix->offsets[++before] = i;
  }
}

static Status group_by_row(Arena *arena, const Entries *entries, Sparse *matrix) {
  SCOPED Arena scratch = {0};
  SortPlan plan;
  TRY(sort_plan(&scratch, entries->rows, entries->count, matrix->first_row, matrix->rows, matrix->offsets,
                &plan));
  matrix->indices = NEW(arena, int32_t, entries->count);
  matrix->values = entries->values ? NEW(arena, float, entries->count) : NULL;
  matrix->times = entries->times ? NEW(arena, double, entries->count) : NULL;
  TRY(arena_status(arena));
#pragma omp parallel for
  for (int part = 0; part < plan.parts; part++) {
    const Entries from = *entries;
    const Sparse to = *matrix;
    int64_t *cursors = plan.cursors + (int64_t)part * to.rows,
            end = share_start(from.count, plan.parts, part + 1);
    for (int64_t i = share_start(from.count, plan.parts, part); i < end; i++) {
      int64_t at = cursors[from.rows[i] - to.first_row]++;
      to.indices[at] = from.columns[i];
      if (from.values) to.values[at] = from.values[i];
      if (from.times) to.times[at] = from.times[i];
    }
  }
  return NULL;
}

// Sorts by the upper half of each key, keeping ties in order. Returns whichever array holds the result.
static uint64_t *sort_keys(uint64_t *keys, uint64_t *spare, int64_t count, uint32_t used_bits) {
  if (count <= SHORT_ROW) {
    for (int64_t i = 1; i < count; i++) {
      uint64_t key = keys[i];
      int64_t at = i;
      for (; at > 0 && keys[at - 1] > key; at--) keys[at] = keys[at - 1];
      keys[at] = key;
    }
    return keys;
  }
  for (int shift = 32; used_bits; shift += RADIX_BITS, used_bits >>= RADIX_BITS) {
    uint32_t starts[RADIX + 1] = {0};
    for (int64_t i = 0; i < count; i++) starts[(keys[i] >> shift) % RADIX + 1]++;
    for (int digit = 0; digit < RADIX; digit++) starts[digit + 1] += starts[digit];
    for (int64_t i = 0; i < count; i++) spare[starts[(keys[i] >> shift) % RADIX]++] = keys[i];
    uint64_t *sorted = spare;
    spare = keys;
    keys = sorted;
  }
  return keys;
}

static void reorder(void *array, size_t unit, const uint64_t *keys, int64_t count, void *spare) {
  memcpy(spare, array, count * unit);
  for (int64_t i = 0; i < count; i++)
    memcpy((char *)array + i * unit, (char *)spare + (uint32_t)keys[i] * unit, unit);
}

// `room` holds twice the row's length.
static void sort_row(Sparse *matrix, int64_t first, int64_t length, uint64_t *room) {
  uint32_t used_bits = 0;
  for (int64_t i = 0; i < length; i++) {
    room[i] = (uint64_t)matrix->indices[first + i] << 32 | (uint64_t)i;
    used_bits |= matrix->indices[first + i];
  }
  uint64_t *keys = sort_keys(room, room + length, length, used_bits),
           *spare = keys == room ? room + length : room;
  for (int64_t i = 0; i < length; i++) matrix->indices[first + i] = (int32_t)(keys[i] >> 32);
  if (matrix->values) reorder(matrix->values + first, sizeof(float), keys, length, spare);
  if (matrix->times) reorder(matrix->times + first, sizeof(double), keys, length, spare);
}

Status sparse_sort_rows(Sparse *matrix) {
  Status status = NULL;
#pragma omp parallel
  {
    Arena scratch = {0};
    uint64_t *room = NULL;
    int64_t capacity = 0;
#pragma omp for schedule(dynamic, 64)
    for (int32_t row = 0; row < matrix->rows; row++) {
      int64_t first = matrix->offsets[row], length = matrix->offsets[row + 1] - first;
      if (never_falls(matrix->indices + first, length)) continue;
      if (2 * length > capacity) room = arena_resize(&scratch, room, 0, capacity = 3 * length, sizeof *room);
      if (room) sort_row(matrix, first, length, room);
    }
#pragma omp critical
    status = status_first(status, arena_status(&scratch));
    arena_free(&scratch);
  }
  return status;
}

Status sparse_from_entries(Arena *arena, Entries entries, int32_t first_row, int32_t rows, Sparse *matrix) {
  *matrix = (Sparse){first_row,       rows,           entries.count,         NEW(arena, int64_t, rows + 1),
                     entries.columns, entries.values, .times = entries.times};
  TRY(arena_status(arena));
  if (is_sorted(&entries)) {
    find_offsets(&entries, matrix);
    arena_release(arena, entries.rows);
    return NULL;
  }
  TRY(group_by_row(arena, &entries, matrix));
  entries_release(arena, &entries);
  return sparse_sort_rows(matrix);
}
