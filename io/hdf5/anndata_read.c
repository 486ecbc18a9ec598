#include "io/hdf5/anndata_read.h"

#include <stdio.h>

#include "comm/partition.h"

Status anndata_read_names(const Source *source, Arena *arena, const char *frame, Names *names) {
  SCOPED Arena scratch = {0};
  char index[ATTRIBUTE_BYTES];
  source_attribute(source, frame, "_index", index);
  if (!*index) return source_damaged(source, frame, "is missing, so this is not an AnnData file");
  const char *plain = arena_format(&scratch, "%s/%s", frame, index);
  const char *nullable = arena_format(&scratch, "%s/%s/values", frame, index);
  TRY(arena_status(&scratch));
  TRY(source_names(source, arena, source_has(source, nullable) ? nullable : plain, names));
  int32_t *numbers = NULL;
  Status status = names_match(&scratch, names, names, &numbers);
  if (status)
    return status_first(failure(status->exit_code, "%s: %s: %s", source->path, plain, status->message),
                        status);
  for (int32_t i = 0; i < names->count; i++)
    if (numbers[i] != i) return REFUSE("%s: %s has \"%s\" twice", source->path, plain, name_text(names, i));
  return NULL;
}

Status anndata_read_member(const Source *source, Arena *arena, const char *group, const char *member,
                           Slab *slab) {
  char name[2 * ATTRIBUTE_BYTES];
  snprintf(name, sizeof name, "%s/%s", group, member);
  return source_read(source, arena, name, slab);
}

Status anndata_read_offsets(const Source *source, Arena *arena, const char *name, int64_t rows,
                            int64_t **offsets) {
  Slab slab = {STORED_INT64, .rows = rows + 1, .count = rows + 1};
  TRY(anndata_read_member(source, arena, name, "indptr", &slab));
  *offsets = slab.values;
  bool rising = (*offsets)[0] == 0;
  for (int64_t row = 0; row < rows; row++) rising &= (*offsets)[row] <= (*offsets)[row + 1];
  if (!rising) return source_damaged(source, name, "has an indptr that does not rise from 0");
  // Callers size their work by the offsets, before they read an index.
  const char *indices = arena_format(arena, "%s/indices", name);
  TRY(arena_status(arena));
  TRY(source_describe(source, indices, &slab));
  return slab.rows == (*offsets)[rows] ? NULL
                                       : source_damaged(source, indices, "does not end where indptr does");
}

Status anndata_balance(const Source *source, Arena *arena, const char *name, int64_t rows, int parts,
                       int64_t **bounds) {
  SCOPED Arena scratch = {0};
  int64_t *weights = NULL;
  TRY(anndata_read_offsets(source, &scratch, name, rows, &weights));
  *bounds = NEW(arena, int64_t, parts + 1);
  TRY(arena_status(arena));
  for (int64_t row = 0; row < rows; row++) weights[row] = weights[row + 1] - weights[row];
  bounds_balance(weights, 0, rows, parts, *bounds);
  return NULL;
}

static Status check_indices(const Source *source, const char *name, const Sparse *matrix, int64_t columns) {
  int outside = 0;
#pragma omp parallel for reduction(| : outside)
  for (int64_t at = 0; at < matrix->count; at++)
    outside |= (uint32_t)matrix->indices[at] >= (uint32_t)columns;
  return outside ? source_damaged(source, name, "has an index outside the matrix") : NULL;
}

Status anndata_read_rows(const Source *source, Arena *arena, const char *name, const int64_t shape[2],
                         const int64_t *offsets, int64_t first, int64_t end, Sparse *matrix, Slab *place) {
  *place = (Slab){STORED_INT32, offsets[shape[0]], 0, offsets[first], offsets[end] - offsets[first], NULL};
  TRY(anndata_read_member(source, arena, name, "indices", place));
  *matrix = (Sparse){(int32_t)first, (int32_t)(end - first), place->count,
                     NEW(arena, int64_t, end - first + 1), .indices = place->values};
  TRY(arena_status(arena));
  for (int64_t row = first; row <= end; row++) matrix->offsets[row - first] = offsets[row] - offsets[first];
  return check_indices(source, name, matrix, shape[1]);
}

Status anndata_count_rows(const Source *source, int64_t *rows) {
  Slab offsets = {0};
  TRY(source_describe(source, "X/indptr", &offsets));
  *rows = offsets.rows - 1;
  return offsets.rows > 0 ? NULL : source_damaged(source, "X/indptr", "is empty");
}

bool anndata_is_numbered(const Source *source) {
  char encoding[ATTRIBUTE_BYTES];
  source_attribute(source, "obs/_index", "encoding-type", encoding);
  return strcmp(encoding, "array") == 0;
}

Status anndata_read_some_rows(const Source *source, Arena *arena, int32_t columns, int64_t first, int64_t end,
                              int64_t most, Sparse *matrix) {
  enum { USUAL_ROW = 16 };
  int64_t rows = 0, count = smaller(end - first, 1 + most / USUAL_ROW);
  TRY(anndata_count_rows(source, &rows));
  Slab offsets = {STORED_INT64, rows + 1, 0, first, count + 1, NULL}, indices = {0};
  TRY(source_read(source, arena, "X/indptr", &offsets));
  TRY(source_describe(source, "X/indices", &indices));
  int64_t *starts = offsets.values, start = starts[0];
  bool fits = (first > 0 ? start >= 0 : start == 0) &&
              (first + count < rows ? starts[count] <= indices.rows : starts[count] == indices.rows);
  for (int64_t i = 0; i < count; i++) fits &= starts[i] <= starts[i + 1];
  if (!fits) return source_damaged(source, "X", "has an indptr that does not rise from 0 to its last index");
  count = larger(1, range_of(starts, count + 1, start + most));
  for (int64_t i = 0; i <= count; i++) starts[i] -= start;
  indices = (Slab){STORED_INT32, indices.rows, 0, start, starts[count], NULL};
  TRY(source_read(source, arena, "X/indices", &indices));
  *matrix = (Sparse){0, (int32_t)count, indices.count, starts, .indices = indices.values};
  return check_indices(source, "X", matrix, columns);
}
