#include "io/hdf5/anndata_read.h"

#include <math.h>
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

static Status read_member(const Source *source, Arena *arena, const char *group, const char *member,
                          Slab *slab) {
  char name[2 * ATTRIBUTE_BYTES];
  snprintf(name, sizeof name, "%s/%s", group, member);
  return source_read(source, arena, name, slab);
}

static Status read_offsets(const Source *source, Arena *arena, const char *name, int64_t rows,
                           int64_t **offsets) {
  Slab slab = {STORED_INT64, .rows = rows + 1, .count = rows + 1};
  TRY(read_member(source, arena, name, "indptr", &slab));
  *offsets = slab.values;
  bool rising = (*offsets)[0] == 0;
  for (int64_t row = 0; row < rows; row++) rising &= (*offsets)[row] <= (*offsets)[row + 1];
  return rising ? NULL : source_damaged(source, name, "has an indptr that does not rise from 0");
}

Status anndata_balance(const Source *source, Arena *arena, const char *name, int64_t rows, int parts,
                       int64_t **bounds) {
  SCOPED Arena scratch = {0};
  int64_t *weights = NULL;
  TRY(read_offsets(source, &scratch, name, rows, &weights));
  *bounds = NEW(arena, int64_t, parts + 1);
  TRY(arena_status(arena));
  for (int64_t row = 0; row < rows; row++) weights[row] = weights[row + 1] - weights[row];
  bounds_balance(weights, 0, rows, parts, *bounds);
  return NULL;
}

Status anndata_read_pattern(const Source *source, Arena *arena, const char *name, const int64_t shape[2],
                            int64_t first, int64_t end, Sparse *matrix, Slab *place) {
  SCOPED Arena scratch = {0};
  int64_t *offsets = NULL;
  TRY(read_offsets(source, &scratch, name, shape[0], &offsets));
  *place = (Slab){STORED_INT32, offsets[shape[0]], 0, offsets[first], offsets[end] - offsets[first], NULL};
  TRY(read_member(source, arena, name, "indices", place));
  *matrix = (Sparse){(int32_t)first, (int32_t)(end - first), place->count,
                     NEW(arena, int64_t, end - first + 1), .indices = place->values};
  TRY(arena_status(arena));
  for (int64_t row = first; row <= end; row++) matrix->offsets[row - first] = offsets[row] - offsets[first];
  int outside = 0;
#pragma omp parallel for reduction(| : outside)
  for (int64_t at = 0; at < matrix->count; at++)
    outside |= (uint32_t)matrix->indices[at] >= (uint32_t)shape[1];
  return outside ? source_damaged(source, name, "has an index outside the matrix") : NULL;
}

typedef struct {
  Comm *comm;
  Source source;
  const TripleOptions *options;
  int64_t shape[2];  // Transposed for CSC.
  int64_t first, end;
} Reading;

static Status read_times(Reading *reading, Arena *arena, const char *layer, const Sparse *matrix,
                         double **times) {
  SCOPED Arena scratch = {0};
  Sparse pattern;
  Slab place;
  TRY(anndata_read_pattern(&reading->source, &scratch, layer, reading->shape, reading->first, reading->end,
                           &pattern, &place));
  if (memcmp(pattern.offsets, matrix->offsets, (matrix->rows + 1) * sizeof(int64_t)) != 0 ||
      memcmp(pattern.indices, matrix->indices, matrix->count * sizeof(int32_t)) != 0)
    return source_damaged(&reading->source, layer, "does not list the same pairs as the ratings");
  place.type = STORED_DOUBLE;
  TRY(read_member(&reading->source, arena, layer, "data", &place));
  *times = place.values;
  return NULL;
}

static Status read_compressed(Reading *reading, Arena *arena, const char *name, const char *time_layer,
                              Entries *entries) {
  Sparse matrix;
  Slab place;
  TRY(anndata_read_pattern(&reading->source, arena, name, reading->shape, reading->first, reading->end,
                           &matrix, &place));
  place.type = STORED_FLOAT;
  TRY(read_member(&reading->source, arena, name, "data", &place));
  matrix.values = place.values;
  if (reading->options->times != TIMES_IGNORED && source_has(&reading->source, "layers/time"))
    TRY(read_times(reading, arena, time_layer, &matrix, &matrix.times));
  return sparse_to_entries(arena, &matrix, entries);
}

// The repeats go first, so that the last still counts.
static Status prepend_repeats(Reading *reading, Arena *arena, Entries *entries) {
  SCOPED Arena scratch = {0};
  Entries earlier;
  TRY(read_compressed(reading, &scratch, "layers/repeats", "layers/repeats_time", &earlier));
  int64_t count = earlier.count + entries->count;
  Entries all = {count, NEW(arena, int32_t, count), NEW(arena, int32_t, count), NEW(arena, float, count),
                 entries->times || earlier.times ? NEW(arena, double, count) : NULL};
  TRY(arena_status(arena));
#pragma omp parallel for
  for (int64_t at = 0; at < count; at++)
    entries_put(&all, at, at < earlier.count ? &earlier : entries,
                at < earlier.count ? at : at - earlier.count);
  entries_release(arena, entries);
  *entries = all;
  return NULL;
}

static bool is_present(float value) { return value != 0 && !isnan(value); }

static Status read_dense(Reading *reading, Arena *arena, Entries *entries) {
  SCOPED Arena scratch = {0};
  Comm *comm = reading->comm;
  int64_t rows = reading->shape[0], width = reading->shape[1],
          first = share_start(rows, comm->size, comm->rank);
  Slab slab = {STORED_FLOAT, rows, width, first, share_start(rows, comm->size, comm->rank + 1) - first, NULL};
  TRY(source_read(&reading->source, &scratch, "X", &slab));
  const float *cells = slab.values;
  int64_t count = 0;
  for (int64_t at = 0; at < slab.count * width; at++) count += is_present(cells[at]);
  *entries =
      (Entries){0, NEW(arena, int32_t, count), NEW(arena, int32_t, count), NEW(arena, float, count), NULL};
  TRY(arena_status(arena));
  for (int64_t at = 0; at < slab.count * width; at++) {
    if (!is_present(cells[at])) continue;
    entries->rows[entries->count] = (int32_t)(first + at / width);
    entries->columns[entries->count] = (int32_t)(at % width);
    entries->values[entries->count++] = cells[at];
  }
  return NULL;
}

static Status read_entries(Reading *reading, Arena *arena, Entries *entries) {
  SCOPED Arena scratch = {0};
  char encoding[ATTRIBUTE_BYTES];
  source_attribute(&reading->source, "X", "encoding-type", encoding);
  bool by_column = strcmp(encoding, "csc_matrix") == 0;
  if (!by_column && strcmp(encoding, "csr_matrix") != 0) return read_dense(reading, arena, entries);
  if (by_column)
    memcpy(reading->shape, (int64_t[]){reading->shape[1], reading->shape[0]}, sizeof reading->shape);
  int64_t *bounds = NULL;
  TRY(anndata_balance(&reading->source, &scratch, "X", reading->shape[0], reading->comm->size, &bounds));
  reading->first = bounds[reading->comm->rank];
  reading->end = bounds[reading->comm->rank + 1];
  TRY(read_compressed(reading, arena, "X", "layers/time", entries));
  if (source_has(&reading->source, "layers/repeats")) TRY(prepend_repeats(reading, arena, entries));
  if (by_column) *entries = entries_transposed(*entries);
  return NULL;
}

static Status check_entries(const Reading *reading, const Triples *triples) {
  const Entries *entries = &triples->entries;
  bool counts = reading->options->values == VALUES_COUNTS, timed = reading->options->times == TIMES_REQUIRED;
  if (timed && !entries->times)
    return source_damaged(&reading->source, "layers/time", "is missing, so there are no times");
  int64_t bad = entries->count;
#pragma omp parallel for reduction(min : bad)
  for (int64_t at = 0; at < entries->count; at++)
    if (!isfinite(entries->values[at]) || (counts && entries->values[at] < 0) ||
        (timed && !isfinite(entries->times[at])))
      bad = smaller(bad, at);
  if (bad == entries->count) return NULL;
  float value = entries->values[bad];
  return REFUSE("%s: the pair %s, %s has %s", reading->source.path,
                name_text(&triples->row_names, entries->rows[bad]),
                name_text(&triples->column_names, entries->columns[bad]),
                !isfinite(value)      ? "a rating that is not a finite number"
                : counts && value < 0 ? "a negative count"
                                      : "no time");
}

// Another program's names may be in any order, and results must not depend on that.
static Status put_in_order(Arena *arena, Names *names, int32_t *numbers, int64_t count) {
  SCOPED Arena scratch = {0};
  Names stored = *names;
  int32_t *places = NULL;
  TRY(names_unite(arena, &stored, &(Names){0}, names));
  TRY(names_match(&scratch, &stored, names, &places));
  numbers_map(numbers, numbers, count, places);
  return NULL;
}

Status anndata_read_triples(Comm *comm, Arena *arena, const char *path, const TripleOptions *options,
                            Triples *triples) {
  SCOPED Arena scratch = {0};
  SCOPED_SOURCE Source source = {0};
  TRY(source_open(&source, path));
  if (*source.kind && strcmp(source.kind, RATINGS_KIND) != 0)
    return REFUSE("%s: this file's kind is %s, not ratings", path, source.kind);
  TRY(anndata_read_names(&source, &scratch, "obs", &triples->row_names));
  TRY(anndata_read_names(&source, &scratch, "var", &triples->column_names));
  Reading reading = {comm, source, options, .shape = {triples->row_names.count, triples->column_names.count}};
  Entries *entries = &triples->entries;
  TRY(read_entries(&reading, arena, entries));
  TRY(check_entries(&reading, triples));
  if (options->values == VALUES_IGNORED) entries->values = NULL;
  TRY(put_in_order(arena, &triples->row_names, entries->rows, entries->count));
  return put_in_order(arena, &triples->column_names, entries->columns, entries->count);
}
