#include <math.h>

#include "io/datasets/dataset.h"
#include "io/hdf5/anndata_write.h"
#include "io/table.h"

static Status has_any_time(Comm *comm, const Sparse *matrix, bool *found) {
  int64_t any = 0;
  SCOPED_WINDOWS Windows windows = {.matrix = matrix};
  while (!any && windows_next(&windows))
    for (int64_t at = 0; windows.part.times && at < windows.part.count && !any; at++)
      any = !isnan(windows.part.times[at]);
  TRY(windows_status(&windows));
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
  line_integer(line, listing->entries.rows[at] + 1);
  line_integer(line, listing->entries.columns[at] + 1);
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
