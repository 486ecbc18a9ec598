#include "io/datasets/dataset.h"

#include <math.h>

#include "comm/partition.h"
#include "core/parallel_copy.h"
#include "io/depot/shelf_sort.h"

static Status drop_zeros(Arena *arena, Sparse *matrix) {
  SCOPED Arena scratch = {0};
  uint8_t *is_zero = NEW(&scratch, uint8_t, matrix->count), any = 0;
  TRY(arena_status(&scratch));
  const float *values = matrix->values;
  const int64_t count = matrix->count;
#pragma omp parallel for reduction(| : any)
  for (int64_t at = 0; at < count; at++) any |= is_zero[at] = values[at] == 0;
  if (!any) return NULL;
  Sparse all = *matrix;
  TRY(sparse_select(arena, &all, is_zero, 0, matrix));
  sparse_release(arena, &all);
  return NULL;
}

static Status merge_part(Arena *arena, Sparse *part, RepeatRule rule, Sparse *earlier, int64_t *repeats) {
  *repeats += part->count;
  TRY(sparse_merge_repeats(arena, part, rule, earlier));
  *repeats -= part->count;
  return rule == REPEATS_SUM ? drop_zeros(arena, part) : NULL;
}

// Reading a shelved matrix takes all threads and writing it one, so it pays to look first.
static Status check_merged(Comm *comm, const Sparse *matrix, RepeatRule rule, bool *is_merged) {
  SCOPED_WINDOWS Windows windows = {.matrix = matrix};
  int64_t dropped = 0;
  while (!dropped && windows_next(&windows)) {
    Sparse part = windows.part;
    TRY(merge_part(&windows.memory, &part, rule, NULL, &(int64_t){0}));
    dropped = windows.part.count - part.count;
  }
  TRY(windows_status(&windows));
  TRY(comm_reduce_integers(comm, &dropped, 1, COMM_SUM));
  *is_merged = !dropped;
  return NULL;
}

// A matrix in memory may stay as it is, and its arrays are otherwise released as it goes.
static Status merge_repeats(Comm *comm, Arena *arena, Sparse *matrix, RepeatRule rule, Sparse *earlier,
                            int64_t *repeats) {
  bool is_merged = false;
  if (matrix->rack) TRY(check_merged(comm, matrix, rule, &is_merged));
  if (is_merged) return NULL;
  Shelver merged = shelver_like(arena, matrix), replaced = merged;
  SCOPED_WINDOWS Windows windows = {.matrix = matrix};
  while (windows_next(&windows)) {
    Sparse part = windows.part, before;
    TRY(merge_part(shelver_arena(&merged, &windows), &part, rule, earlier ? &before : NULL, repeats));
    TRY(shelver_add(&merged, &part));
    if (earlier) TRY(shelver_add(&replaced, &before));
  }
  if (matrix->rack) shelf_release(arena, matrix);
  *matrix = merged.whole;
  if (earlier) *earlier = replaced.whole;
  return windows_status(&windows);
}

Status dataset_read(Comm *comm, Arena *arena, const char *path, const TripleOptions *options,
                    Dataset *dataset, Sparse *earlier) {
  Triples triples;
  TRY(triples_read(comm, arena, path, options, &triples));
  *dataset = (Dataset){.labels = {triples.row_names, triples.column_names, NULL}};
  TRY(pile_balance(comm, &triples.pile, triples.row_names.count, &dataset->labels.bounds));
  TRY(pile_sort(comm, &triples.pile, dataset->labels.bounds, &dataset->matrix));
  int64_t repeats = 0;
  RepeatRule rule = options->values == VALUES_COUNTS && !earlier ? REPEATS_SUM : REPEATS_LAST;
  TRY(merge_repeats(comm, arena, &dataset->matrix, rule, earlier, &repeats));
  int64_t counts[] = {dataset->matrix.count, repeats};
  TRY(comm_reduce_integers(comm, counts, LENGTH(counts), COMM_SUM));
  dataset->count = counts[0];
  dataset->repeats = counts[1];
  return dataset->count ? NULL : REFUSE("%s: every count is 0", path);
}

static void drop_unknown(Entries *entries, const Labels *labels) {
  int64_t kept = 0;
  for (int64_t at = 0; at < entries->count; at++)
    if (entries->rows[at] < labels->row_names.count && entries->columns[at] < labels->column_names.count)
      entries_put(entries, kept++, entries, at);
  entries->count = kept;
}

static Status renumber(Arena *arena, const Sparse *part, const int32_t *rows, const int32_t *columns,
                       Entries *entries) {
  TRY(sparse_to_entries(arena, part, entries));
  entries->columns = NEW(arena, int32_t, entries->count);
  entries->values = part->values ? NEW(arena, float, entries->count) : NULL;
  entries->times = NULL;
  TRY(arena_status(arena));
  numbers_map(entries->rows, entries->rows, entries->count, rows);
  numbers_map(entries->columns, part->indices, entries->count, columns);
  if (part->values) parallel_copy(entries->values, part->values, entries->count * sizeof(float));
  return NULL;
}

Status dataset_align(Comm *comm, Arena *arena, const Sparse *matrix, const Labels *from, const Labels *to,
                     Unknowns unknowns, Sparse *aligned) {
  SCOPED Arena scratch = {0};
  int32_t *rows = NULL, *columns = NULL;
  int64_t *bounds = NEW(&scratch, int64_t, comm->size + 1);
  TRY(names_match(&scratch, &from->row_names, &to->row_names, &rows));
  TRY(names_match(&scratch, &from->column_names, &to->column_names, &columns));
  memcpy(bounds, to->bounds, (comm->size + 1) * sizeof *bounds);
  for (int32_t i = 0; unknowns == UNKNOWNS_KEPT && i < from->row_names.count; i++)
    bounds[comm->size] = larger(bounds[comm->size], rows[i] + 1);
  Pile pile = {arena, .depot = shelf_depot(matrix)};
  SCOPED_WINDOWS Windows windows = {.matrix = matrix};
  while (windows_next(&windows)) {
    Entries entries;
    TRY(renumber(pile_arena(&pile, &windows.memory), &windows.part, rows, columns, &entries));
    if (unknowns == UNKNOWNS_DROPPED) drop_unknown(&entries, to);
    TRY(pile_add(&pile, &entries));
  }
  TRY(windows_status(&windows));
  return pile_sort(comm, &pile, bounds, aligned);
}

static Status turn(Arena *arena, const Sparse *part, Entries *entries) {
  TRY(sparse_to_entries(arena, part, entries));
  entries->times = NULL;
  *entries = entries_transposed(*entries);
  return NULL;
}

Status dataset_transpose(Comm *comm, Arena *arena, const Sparse *matrix, const int64_t *counts,
                         const int64_t *bounds, Sparse *transposed) {
  Entries entries = {0};
  if (!matrix->rack) {
    TRY(turn(arena, matrix, &entries));
    return partition_matrix(comm, arena, entries, bounds, transposed);
  }
  SCOPED Arena memory = {0};
  ShelfSort sort = {comm, shelf_depot(matrix), bounds, .matrix = transposed};
  SCOPED_WINDOWS Windows windows = {.matrix = matrix};
  // A rank that has run out of windows still receives.
  for (int64_t any = 1; any;) {
    any = windows_next(&windows);
    TRY(windows_status(&windows));
    if (any) TRY(turn(&windows.memory, &windows.part, &entries));
    if (!any) entries.count = 0;
    if (!sort.next) TRY(shelf_sort_begin(&sort, arena, &memory, counts, &entries));
    TRY(shelf_sort_add(&sort, &entries));
    TRY(comm_reduce_integers(comm, &any, 1, COMM_MAX));
  }
  return shelf_sort_finish(&sort);
}

// Adds up the values less `centre` and their squares, and finds the negated lowest and the highest.
static Status add_values(const Sparse *matrix, double centre, double sums[2], double extremes[2]) {
  SCOPED_WINDOWS Windows windows = {.matrix = matrix};
  double sum = 0, squares = 0;
  float lowest = INFINITY, highest = -INFINITY;
  while (windows_next(&windows)) {
    const float *values = windows.part.values;
    const int64_t count = windows.part.count;
#pragma omp parallel for simd reduction(+ : sum, squares) reduction(min : lowest) reduction(max : highest)
    for (int64_t at = 0; at < count; at++) {
      sum += values[at] - centre;
      squares += (values[at] - centre) * (values[at] - centre);
      lowest = values[at] < lowest ? values[at] : lowest;
      highest = values[at] > highest ? values[at] : highest;
    }
  }
  memcpy(sums, (double[]){sum, squares}, 2 * sizeof *sums);
  memcpy(extremes, (double[]){-lowest, highest}, 2 * sizeof *extremes);
  return windows_status(&windows);
}

Status dataset_summarize(Comm *comm, const Sparse *matrix, Summary *summary) {
  double sums[3] = {0, 0, (double)matrix->count}, extremes[2];
  TRY(add_values(matrix, 0, sums, extremes));
  TRY(comm_reduce_doubles(comm, sums, LENGTH(sums), COMM_SUM));
  TRY(comm_reduce_doubles(comm, extremes, LENGTH(extremes), COMM_MAX));
  // Rounding must not give constant values a spread.
  *summary =
      (Summary){fmax(-extremes[0], fmin(extremes[1], sums[0] / sums[2])), 0, -extremes[0], extremes[1]};
  TRY(add_values(matrix, summary->mean, sums, extremes));
  TRY(comm_reduce_doubles(comm, &sums[1], 1, COMM_SUM));
  summary->deviation = sqrt(sums[1] / sums[2]);
  return NULL;
}

void dataset_record(const Dataset *dataset, cJSON *object) {
  json_set_number(object, "rows", dataset->labels.row_names.count);
  json_set_number(object, "columns", dataset->labels.column_names.count);
  json_set_number(object, "ratings", (double)dataset->count);
  json_set_number(object, "duplicates", (double)dataset->repeats);
}
