#include "core/sparse.h"

#include <math.h>
#include <omp.h>
#include <string.h>

enum { ROWS_PER_TASK = 256 };

void entries_release(Arena *arena, Entries *entries) {
  arena_release(arena, entries->rows);
  arena_release(arena, entries->columns);
  arena_release(arena, entries->values);
  arena_release(arena, entries->times);
  *entries = (Entries){0};
}

void sparse_release(Arena *arena, Sparse *matrix) {
  arena_release(arena, matrix->offsets);
  arena_release(arena, matrix->indices);
  arena_release(arena, matrix->values);
  arena_release(arena, matrix->times);
  *matrix = (Sparse){0};
}

void numbers_map(int32_t *mapped, const int32_t *numbers, int64_t count, const int32_t *map) {
#pragma omp parallel for
  for (int64_t i = 0; i < count; i++) mapped[i] = map[numbers[i]];
}

Status sparse_to_entries(Arena *arena, const Sparse *matrix, Entries *entries) {
  int32_t *rows = NEW(arena, int32_t, matrix->count);
  TRY(arena_status(arena));
#pragma omp parallel
  {
    int64_t at = share_start(matrix->count, omp_get_num_threads(), omp_get_thread_num());
    int64_t end = share_start(matrix->count, omp_get_num_threads(), omp_get_thread_num() + 1);
    for (int64_t row = range_of(matrix->offsets, matrix->rows, at); at < end; row++)
      for (int64_t stop = smaller(end, matrix->offsets[row + 1]); at < stop; at++)
        rows[at] = matrix->first_row + (int32_t)row;
  }
  *entries = (Entries){matrix->count, rows, matrix->indices, matrix->values, matrix->times};
  return NULL;
}

// Turns the row lengths in offsets[1..] into offsets, and makes room for the entries.
static Status allocate_rows(Arena *arena, bool with_values, bool with_times, Sparse *matrix) {
  for (int32_t row = 0; row < matrix->rows; row++) matrix->offsets[row + 1] += matrix->offsets[row];
  matrix->count = matrix->offsets[matrix->rows];
  matrix->indices = NEW(arena, int32_t, matrix->count);
  if (with_values) matrix->values = NEW(arena, float, matrix->count);
  if (with_times) matrix->times = NEW(arena, double, matrix->count);
  return arena_status(arena);
}

Status sparse_select(Arena *arena, const Sparse *matrix, const uint8_t *marks, uint8_t wanted, Sparse *part) {
  *part = (Sparse){matrix->first_row, matrix->rows, .offsets = NEW(arena, int64_t, matrix->rows + 1)};
  TRY(arena_status(arena));
#pragma omp parallel for schedule(dynamic, ROWS_PER_TASK)
  for (int32_t row = 0; row < matrix->rows; row++) {
    int64_t length = 0;
    for (int64_t at = matrix->offsets[row]; at < matrix->offsets[row + 1]; at++)
      length += marks[at] == wanted;
    part->offsets[row + 1] = length;
  }
  TRY(allocate_rows(arena, matrix->values, matrix->times, part));
#pragma omp parallel for schedule(guided, ROWS_PER_TASK)
  for (int32_t row = 0; row < matrix->rows; row++)
    for (int64_t at = matrix->offsets[row], to = part->offsets[row]; at < matrix->offsets[row + 1]; at++) {
      if (marks[at] != wanted) continue;
      part->indices[to] = matrix->indices[at];
      if (matrix->values) part->values[to] = matrix->values[at];
      if (matrix->times) part->times[to] = matrix->times[at];
      to++;
    }
  return NULL;
}

// Returns the length of the union; `united` may be NULL.
static int64_t unite_row(const Sparse *first, const Sparse *second, int32_t row, int32_t *united) {
  int64_t a = first->offsets[row], b = second->offsets[row], length = 0;
  while (a < first->offsets[row + 1] || b < second->offsets[row + 1]) {
    int32_t left = a < first->offsets[row + 1] ? first->indices[a] : INT32_MAX;
    int32_t right = b < second->offsets[row + 1] ? second->indices[b] : INT32_MAX;
    if (united) united[length] = left < right ? left : right;
    length++;
    a += left <= right;
    b += right <= left;
  }
  return length;
}

Status sparse_unite(Arena *arena, const Sparse *first, const Sparse *second, Sparse *both) {
  Sparse made = {first->first_row, first->rows, .offsets = NEW(arena, int64_t, first->rows + 1)};
  TRY(arena_status(arena));
#pragma omp parallel for schedule(dynamic, ROWS_PER_TASK)
  for (int32_t row = 0; row < made.rows; row++) made.offsets[row + 1] = unite_row(first, second, row, NULL);
  TRY(allocate_rows(arena, false, false, &made));
#pragma omp parallel for schedule(guided, ROWS_PER_TASK)
  for (int32_t row = 0; row < made.rows; row++)
    unite_row(first, second, row, made.indices + made.offsets[row]);
  *both = made;
  return NULL;
}

static bool has_repeats(const Sparse *matrix) {
  int repeats = 0;
#pragma omp parallel for schedule(dynamic, ROWS_PER_TASK) reduction(| : repeats)
  for (int32_t row = 0; row < matrix->rows; row++)
    for (int64_t at = matrix->offsets[row] + 1; at < matrix->offsets[row + 1]; at++)
      repeats |= matrix->indices[at] == matrix->indices[at - 1];
  return repeats;
}

// Marks all but the last of each run of repeats, and leaves the run's result in the last.
static void mark_repeats(Sparse *matrix, RepeatRule rule, uint8_t *is_earlier) {
#pragma omp parallel for schedule(dynamic, ROWS_PER_TASK)
  for (int32_t row = 0; row < matrix->rows; row++) {
    double sum = 0, latest = -INFINITY;
    for (int64_t at = matrix->offsets[row]; at < matrix->offsets[row + 1]; at++) {
      is_earlier[at] = at + 1 < matrix->offsets[row + 1] && matrix->indices[at] == matrix->indices[at + 1];
      if (rule != REPEATS_SUM) continue;
      if (matrix->values) sum += matrix->values[at];
      if (matrix->times) latest = fmax(latest, matrix->times[at]);
      if (is_earlier[at]) continue;
      if (matrix->values) matrix->values[at] = (float)fmin(sum, __FLT_MAX__);
      if (matrix->times) matrix->times[at] = latest;
      sum = 0;
      latest = -INFINITY;
    }
  }
}

Status sparse_merge_repeats(Arena *arena, Sparse *matrix, RepeatRule rule, Sparse *earlier) {
  if (!earlier && !has_repeats(matrix)) return NULL;
  SCOPED Arena scratch = {0};
  uint8_t *is_earlier = NEW(&scratch, uint8_t, matrix->count);
  TRY(arena_status(&scratch));
  mark_repeats(matrix, rule, is_earlier);
  if (earlier) TRY(sparse_select(arena, matrix, is_earlier, 1, earlier));
  if (earlier && earlier->count == 0) return NULL;
  Sparse merged;
  TRY(sparse_select(arena, matrix, is_earlier, 0, &merged));
  sparse_release(arena, matrix);
  *matrix = merged;
  return NULL;
}
