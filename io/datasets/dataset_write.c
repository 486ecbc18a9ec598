#include "io/datasets/dataset.h"
#include "io/hdf5/anndata_write.h"
#include "io/table.h"

Status dataset_write_hdf5(Comm *comm, const Output *output, const Dataset *dataset, const Sparse *earlier) {
  const Rack *rack = dataset->matrix.rack;
  bool timed = rack ? rack->places[RACK_TIMES] != NO_PLACE : dataset->matrix.times != NULL;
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
  bool timed = dataset->matrix.times, numbered = has_extension(output->path, ".mtx");
  TRY(sparse_to_entries(&scratch, &dataset->matrix, &listing.entries));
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
