// Sparse matrices on the host: a rank's part, as a list of entries or compressed by rows.
#pragma once

#include "core/arena.h"

// In any order; a pair may repeat. `values` and `times` may be NULL.
typedef struct {
  int64_t count;
  int32_t *rows, *columns;
  float *values;
  double *times;
} Entries;

// Rows first_row to first_row + rows of a larger matrix. `values` and `times` may be NULL.
typedef struct {
  int32_t first_row, rows;
  int64_t count;
  int64_t *offsets;  // rows + 1, from 0.
  int32_t *indices;  // Rising within a row.
  float *values;
  double *times;
  // Unless NULL, those three are on disk; see io/depot/shelf.h. Not for the functions here.
  struct Rack *rack;
} Sparse;

void entries_release(Arena *arena, Entries *entries);

static inline void entries_put(const Entries *to, int64_t at, const Entries *from, int64_t index) {
  to->rows[at] = from->rows[index];
  to->columns[at] = from->columns[index];
  if (from->values) to->values[at] = from->values[index];
  if (from->times) to->times[at] = from->times[index];
}

static inline Entries entries_transposed(Entries entries) {
  return (Entries){entries.count, entries.columns, entries.rows, entries.values, entries.times};
}

// mapped[i] = map[numbers[i]]. The two may be the same array.
void numbers_map(int32_t *mapped, const int32_t *numbers, int64_t count, const int32_t *map);
// Adds the occurrences of each number below `limit` to `counts`.
Status numbers_count(const int32_t *numbers, int64_t count, int32_t limit, int64_t *counts);

// Lays out a stable counting sort on all threads: part p of `parts` takes an equal share of the keys, and
// moves key k's next element to cursors[p * key_count + k - first_key]++.
typedef struct {
  int parts;
  int64_t *cursors;
} SortPlan;

// Also fills offsets[0..key_count], where each key's elements will start.
Status sort_plan(Arena *arena, const int32_t *keys, int64_t count, int32_t first_key, int32_t key_count,
                 int64_t *offsets, SortPlan *plan);

// Sorts entries of the given rows; repeats stay, in their order. Those of the entries' arrays that `arena`
// owns are used up. The others are only read, and the matrix may go on pointing at them.
Status sparse_from_entries(Arena *arena, Entries entries, int32_t first_row, int32_t rows, Sparse *matrix);

// Puts each row's indices in order; repeats stay in theirs.
Status sparse_sort_rows(Sparse *matrix);

// Only `rows` is new; the other arrays are the matrix's.
Status sparse_to_entries(Arena *arena, const Sparse *matrix, Entries *entries);

// Copies the entries whose mark equals `wanted`.
Status sparse_select(Arena *arena, const Sparse *matrix, const uint8_t *marks, uint8_t wanted, Sparse *part);

// The pairs of two matrices over the same rows, each once, without values.
Status sparse_unite(Arena *arena, const Sparse *first, const Sparse *second, Sparse *both);

void sparse_release(Arena *arena, Sparse *matrix);

typedef enum { REPEATS_LAST, REPEATS_SUM } RepeatRule;

// Leaves each pair once. `earlier`, unless NULL, receives all but the last occurrence of each.
Status sparse_merge_repeats(Arena *arena, Sparse *matrix, RepeatRule rule, Sparse *earlier);
