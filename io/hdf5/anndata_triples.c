#include "io/hdf5/anndata_triples.h"

#include <math.h>

#include "io/hdf5/anndata_read.h"

// A compressed matrix, and the layer with its times. The offsets are NULL for one that is not read.
typedef struct {
  const char *name, *time_layer;
  int64_t *offsets, *time_offsets;
} Layer;

typedef struct {
  Comm *comm;
  Source source;
  const TripleOptions *options;
  Arena *memory;
  Names stored[2];     // The rows' and the columns', in the file's order,
  int32_t *places[2];  // and their numbers: results must not depend on another program's order.
  int64_t shape[2];    // Transposed for CSC.
  bool is_dense, by_column;
  Layer main, repeats;
  Sparse mine;  // This rank's rows of X, and the file's offsets for them.
} Reading;

static Status read_times(Reading *reading, Arena *arena, const Layer *layer, const Sparse *matrix,
                         double **times) {
  SCOPED Arena scratch = {0};
  Sparse pattern;
  Slab place;
  TRY(anndata_read_rows(&reading->source, &scratch, layer->time_layer, reading->shape, layer->time_offsets,
                        matrix->first_row, matrix->first_row + matrix->rows, &pattern, &place));
  if (memcmp(pattern.offsets, matrix->offsets, (matrix->rows + 1) * sizeof(int64_t)) != 0 ||
      memcmp(pattern.indices, matrix->indices, matrix->count * sizeof(int32_t)) != 0)
    return source_damaged(&reading->source, layer->time_layer, "does not list the same pairs as the ratings");
  place.type = STORED_DOUBLE;
  TRY(anndata_read_member(&reading->source, arena, layer->time_layer, "data", &place));
  *times = place.values;
  return NULL;
}

static Status read_layer(Reading *reading, Arena *arena, const Layer *layer, int64_t first, int64_t end,
                         Entries *entries) {
  Sparse matrix;
  Slab place;
  TRY(anndata_read_rows(&reading->source, arena, layer->name, reading->shape, layer->offsets, first, end,
                        &matrix, &place));
  place.type = STORED_FLOAT;
  TRY(anndata_read_member(&reading->source, arena, layer->name, "data", &place));
  matrix.values = place.values;
  if (layer->time_offsets) TRY(read_times(reading, arena, layer, &matrix, &matrix.times));
  return sparse_to_entries(arena, &matrix, entries);
}

// The repeats go first, so that the last still counts.
static Status read_compressed(Reading *reading, Arena *arena, int64_t first, int64_t end, Entries *entries) {
  SCOPED Arena scratch = {0};
  TRY(read_layer(reading, arena, &reading->main, first, end, entries));
  if (!reading->repeats.offsets) return NULL;
  Entries earlier;
  TRY(read_layer(reading, &scratch, &reading->repeats, first, end, &earlier));
  int64_t count = earlier.count + entries->count;
  Entries all = {count, NEW(arena, int32_t, count), NEW(arena, int32_t, count), NEW(arena, float, count),
                 entries->times ? NEW(arena, double, count) : NULL};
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

static Status read_dense(Reading *reading, Arena *arena, int64_t first, int64_t end, Entries *entries) {
  SCOPED Arena scratch = {0};
  int64_t width = reading->shape[1];
  Slab slab = {STORED_FLOAT, reading->shape[0], width, first, end - first, NULL};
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

static Status check_entries(const Reading *reading, const Entries *entries) {
  bool counts = reading->options->values == VALUES_COUNTS, timed = reading->options->times == TIMES_REQUIRED;
  if (timed && !entries->times)
    return source_damaged(&reading->source, "layers/time", "is missing, so there are no times");
  int64_t bad = entries->count;
#pragma omp parallel for reduction(min : bad)
  for (int64_t at = 0; at < entries->count; at++)
    if (!isfinite(entries->values[at]) || (counts && entries->values[at] < 0) ||
        (entries->times && (timed ? !isfinite(entries->times[at]) : isinf(entries->times[at]))))
      bad = smaller(bad, at);
  if (bad == entries->count) return NULL;
  float value = entries->values[bad];
  return REFUSE("%s: the pair %s, %s has %s", reading->source.path,
                name_text(&reading->stored[0], entries->rows[bad]),
                name_text(&reading->stored[1], entries->columns[bad]),
                !isfinite(value)      ? "a rating that is not a finite number"
                : counts && value < 0 ? "a negative count"
                                      : "no finite time");
}

static Status read_batch(Reading *reading, int64_t first, int64_t end, Pile *pile) {
  SCOPED Arena scratch = {0};
  Entries entries;
  TRY((reading->is_dense ? read_dense : read_compressed)(reading, pile_arena(pile, &scratch), first, end,
                                                         &entries));
  if (reading->by_column) entries = entries_transposed(entries);
  TRY(check_entries(reading, &entries));
  if (reading->options->values == VALUES_IGNORED) entries.values = NULL;
  numbers_map(entries.rows, entries.rows, entries.count, reading->places[0]);
  numbers_map(entries.columns, entries.columns, entries.count, reading->places[1]);
  return pile_add(pile, &entries);
}

static Status open_layer(Reading *reading, Layer *layer) {
  const Source *source = &reading->source;
  TRY(anndata_read_offsets(source, reading->memory, layer->name, reading->shape[0], &layer->offsets));
  if (reading->options->times == TIMES_IGNORED || !source_has(source, "layers/time")) return NULL;
  return anndata_read_offsets(source, reading->memory, layer->time_layer, reading->shape[0],
                              &layer->time_offsets);
}

// Finds this rank's rows, and how many entries or cells of the file come before each.
static Status survey(Reading *reading) {
  const Comm *comm = reading->comm;
  char encoding[ATTRIBUTE_BYTES];
  source_attribute(&reading->source, "X", "encoding-type", encoding);
  reading->by_column = strcmp(encoding, "csc_matrix") == 0;
  reading->is_dense = !reading->by_column && strcmp(encoding, "csr_matrix") != 0;
  int64_t rows = reading->shape[0] = reading->stored[reading->by_column].count, *bounds = NULL;
  reading->shape[1] = reading->stored[!reading->by_column].count;
  if (!reading->is_dense) {
    TRY(anndata_balance(&reading->source, reading->memory, "X", rows, comm->size, &bounds));
    TRY(open_layer(reading, &reading->main));
    if (source_has(&reading->source, reading->repeats.name)) TRY(open_layer(reading, &reading->repeats));
  }
  int64_t first = bounds ? bounds[comm->rank] : share_start(rows, comm->size, comm->rank);
  int64_t end = bounds ? bounds[comm->rank + 1] : share_start(rows, comm->size, comm->rank + 1);
  int64_t *offsets = NEW(reading->memory, int64_t, end - first + 1);
  TRY(arena_status(reading->memory));
  for (int64_t row = first; row <= end; row++)
    offsets[row - first] =
        !reading->main.offsets
            ? row * reading->shape[1]
            : reading->main.offsets[row] + (reading->repeats.offsets ? reading->repeats.offsets[row] : 0);
  reading->mine =
      (Sparse){(int32_t)first, (int32_t)(end - first), offsets[end - first] - offsets[0], .offsets = offsets};
  return NULL;
}

static Status read_names(Reading *reading, Arena *arena, int axis, Names *names) {
  Names *stored = &reading->stored[axis];
  TRY(anndata_read_names(&reading->source, reading->memory, axis ? "var" : "obs", stored));
  TRY(names_unite(arena, stored, &(Names){0}, names));
  return names_match(reading->memory, stored, names, &reading->places[axis]);
}

Status anndata_read_triples(Comm *comm, Arena *arena, const char *path, const TripleOptions *options,
                            Triples *triples) {
  SCOPED Arena scratch = {0};
  SCOPED_SOURCE Source source = {0};
  TRY(source_open(&source, path));
  if (*source.kind && strcmp(source.kind, RATINGS_KIND) != 0)
    return REFUSE("%s: this file's kind is %s, not ratings", path, source.kind);
  Reading reading = {comm,
                     source,
                     options,
                     &scratch,
                     .main = {"X", .time_layer = "layers/time"},
                     .repeats = {"layers/repeats", .time_layer = "layers/repeats_time"}};
  TRY(read_names(&reading, arena, 0, &triples->row_names));
  TRY(read_names(&reading, arena, 1, &triples->column_names));
  TRY(source_check_group(&source, "layers"));
  TRY(survey(&reading));
  const Sparse *mine = &reading.mine;
  int64_t most = mine->count;
  TRY(comm_reduce_integers(comm, &most, 1, COMM_MAX));
  Depot *depot = options->depot && most > options->depot->room ? options->depot : NULL;
  triples->pile = (Pile){arena, .depot = depot};
  for (int32_t row = 0, end = -1; end < mine->rows; row = end) {
    end = window_end(mine, row, depot ? window_entries(depot) : INT64_MAX);
    TRY(read_batch(&reading, mine->first_row + row, mine->first_row + end, &triples->pile));
  }
  return NULL;
}
