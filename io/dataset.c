#include "io/dataset.h"

#include <math.h>

#include "comm/partition.h"
#include "core/parallel_copy.h"
#include "io/hdf5/anndata_write.h"
#include "io/table.h"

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

Status dataset_read(Comm *comm, Arena *arena, const char *path, const TripleOptions *options,
                    Dataset *dataset, Sparse *earlier) {
  Triples triples;
  TRY(triples_read(comm, arena, path, options, &triples));
  *dataset = (Dataset){.labels = {triples.row_names, triples.column_names, NULL}};
  TRY(partition_rows(comm, arena, &triples.entries, triples.row_names.count, &dataset->labels.bounds));
  TRY(partition_matrix(comm, arena, triples.entries, dataset->labels.bounds, &dataset->matrix));
  int64_t listed = dataset->matrix.count;
  RepeatRule rule = options->values == VALUES_COUNTS && !earlier ? REPEATS_SUM : REPEATS_LAST;
  TRY(sparse_merge_repeats(arena, &dataset->matrix, rule, earlier));
  int64_t repeats = listed - dataset->matrix.count;
  if (rule == REPEATS_SUM) TRY(drop_zeros(arena, &dataset->matrix));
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

Status dataset_align(Comm *comm, Arena *arena, const Sparse *matrix, const Labels *from, const Labels *to,
                     Unknowns unknowns, Sparse *aligned) {
  SCOPED Arena scratch = {0};
  int32_t *rows = NULL, *columns = NULL;
  Entries entries;
  TRY(names_match(&scratch, &from->row_names, &to->row_names, &rows));
  TRY(names_match(&scratch, &from->column_names, &to->column_names, &columns));
  TRY(sparse_to_entries(arena, matrix, &entries));
  entries.columns = NEW(arena, int32_t, entries.count);
  entries.values = matrix->values ? NEW(arena, float, entries.count) : NULL;
  entries.times = NULL;
  int64_t *bounds = NEW(&scratch, int64_t, comm->size + 1);
  TRY(status_first(arena_status(arena), arena_status(&scratch)));
  numbers_map(entries.rows, entries.rows, entries.count, rows);
  numbers_map(entries.columns, matrix->indices, entries.count, columns);
  if (matrix->values) parallel_copy(entries.values, matrix->values, entries.count * sizeof(float));

  memcpy(bounds, to->bounds, (comm->size + 1) * sizeof *bounds);
  if (unknowns == UNKNOWNS_DROPPED) drop_unknown(&entries, to);
  for (int32_t i = 0; unknowns == UNKNOWNS_KEPT && i < from->row_names.count; i++)
    bounds[comm->size] = larger(bounds[comm->size], rows[i] + 1);
  return partition_matrix(comm, arena, entries, bounds, aligned);
}

void dataset_record(const Dataset *dataset, cJSON *object) {
  json_set_number(object, "rows", dataset->labels.row_names.count);
  json_set_number(object, "columns", dataset->labels.column_names.count);
  json_set_number(object, "ratings", (double)dataset->count);
  json_set_number(object, "duplicates", (double)dataset->repeats);
}

static Status has_any_time(Comm *comm, const Sparse *matrix, bool *found) {
  int64_t any = 0;
  for (int64_t at = 0; matrix->times && at < matrix->count && !any; at++) any = !isnan(matrix->times[at]);
  TRY(comm_reduce_integers(comm, &any, 1, COMM_MAX));
  *found = any;
  return NULL;
}

Status dataset_write_hdf5(Comm *comm, const Output *output, const Dataset *dataset, const Sparse *earlier) {
  bool timed = false;
  TRY(has_any_time(comm, &dataset->matrix, &timed));
  const Labels *labels = &dataset->labels;
  const int64_t shape[2] = {labels->row_names.count, labels->column_names.count};
  Store store;
  anndata_create(&store, comm, output, RATINGS_KIND);
  anndata_write_sparse(&store, "X", shape, &dataset->matrix, STORED_FLOAT, dataset->matrix.values);
  if (timed)
    anndata_write_sparse(&store, "layers/time", shape, &dataset->matrix, STORED_DOUBLE,
                         dataset->matrix.times);
  if (dataset->repeats)
    anndata_write_sparse(&store, "layers/repeats", shape, earlier, STORED_FLOAT, earlier->values);
  if (dataset->repeats && timed)
    anndata_write_sparse(&store, "layers/repeats_time", shape, earlier, STORED_DOUBLE, earlier->times);
  anndata_write_frame(&store, "obs", &labels->row_names, NULL);
  anndata_write_frame(&store, "var", &labels->column_names, NULL);
  return store_finish(&store);
}

typedef struct {
  const Labels *labels;
  Entries entries;
} Listing;

static void write_named(Line *line, int64_t at, const void *context) {
  const Listing *listing = context;
  line_text(line, name_span(&listing->labels->row_names, listing->entries.rows[at]));
  line_text(line, name_span(&listing->labels->column_names, listing->entries.columns[at]));
  line_float(line, listing->entries.values[at]);
  if (listing->entries.times) line_double(line, listing->entries.times[at]);
}

static void write_numbered(Line *line, int64_t at, const void *context) {
  const Listing *listing = context;
  line_double(line, listing->entries.rows[at] + 1);
  line_double(line, listing->entries.columns[at] + 1);
  line_float(line, listing->entries.values[at]);
}

Status dataset_write_text(Comm *comm, const Output *output, const Dataset *dataset) {
  SCOPED Arena scratch = {0};
  Listing listing = {.labels = &dataset->labels};
  bool timed = false, numbered = has_extension(output->path, ".mtx");
  TRY(has_any_time(comm, &dataset->matrix, &timed));
  TRY(sparse_to_entries(&scratch, &dataset->matrix, &listing.entries));
  if (!timed) listing.entries.times = NULL;
  const char *header =
      numbered ? arena_format(&scratch, "%%%%MatrixMarket matrix coordinate real general\n%d %d %lld",
                              dataset->labels.row_names.count, dataset->labels.column_names.count,
                              (long long)dataset->count)
      : timed  ? "user\titem\trating\ttime"
               : "user\titem\trating";
  TRY(arena_status(&scratch));
  return table_write(comm, output, header, listing.entries.count, numbered ? write_numbered : write_named,
                     &listing);
}
