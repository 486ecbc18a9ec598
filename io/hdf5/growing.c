#include "io/hdf5/growing.h"

#include <stdio.h>

#include "io/hdf5/handles.h"

enum { CHUNK_ROWS = 1 << 13, MOST_COLUMNS = 8 };

void growing_append(Store *store, const char *name, StoredType type, void *values, int64_t count) {
  if (!store_lays_out(store)) return;
  // Without a cache of chunks, a full disk shows in the write and not when the array is closed.
  HANDLE access = H5Pcreate(H5P_DATASET_ACCESS);
  H5Pset_chunk_cache(access, 0, 0, H5D_CHUNK_CACHE_W0_DEFAULT);
  HANDLE dataset = H5Dopen2(store->file, name, access);
  HANDLE space = H5Dget_space(dataset);
  int64_t first = H5Sget_simple_extent_npoints(space);
  int *descriptor = NULL;
  if (store_check_call(store, first) &&
      store_check_call(store, H5Dset_extent(dataset, (hsize_t[]){first + count})) &&
      store_check_call(store, H5Fget_vfd_handle(store->file, H5P_DEFAULT, (void **)&descriptor)))
    store_check_call(store, slab_transfer(dataset, &(Slab){type, first + count, 0, first, count, values},
                                          true, *descriptor));
}

static void create_column(Store *store, GrowingColumn column) {
  char name[ATTRIBUTE_BYTES];
  snprintf(name, sizeof name, "obs/%s", column.name);
  store_growing(store, name, column.type, CHUNK_ROWS);
  anndata_mark(store, name, "array", "0.2.0");
}

void growing_frame(Store *store, const GrowingColumn *columns, int count) {
  const char *names[MOST_COLUMNS] = {"_index"};
  store_group(store, "obs");
  anndata_mark(store, "obs", "dataframe", "0.2.0");
  store_texts(store, "obs", "_index", names, STORE_SCALAR);
  create_column(store, (GrowingColumn){"_index", STORED_INT64});
  for (int i = 0; i < count; i++) {
    names[i] = columns[i].name;
    create_column(store, columns[i]);
  }
  store_texts(store, "obs", "column-order", names, count);
}

void growing_matrix(Store *store) {
  store_group(store, "X");
  anndata_mark(store, "X", "csr_matrix", "0.1.0");
  store_growing(store, "X/indices", STORED_INT32, CHUNK_ROWS);
  store_growing(store, "X/indptr", STORED_INT64, CHUNK_ROWS);
  growing_append(store, "X/indptr", STORED_INT64, &(int64_t){0}, 1);
}

void growing_number_rows(Store *store, int64_t rows) {
  int64_t numbers[CHUNK_ROWS];
  for (int64_t first = 0; first < rows && store_lays_out(store); first += CHUNK_ROWS) {
    for (int i = 0; i < CHUNK_ROWS; i++) numbers[i] = first + i + 1;
    growing_append(store, "obs/_index", STORED_INT64, numbers, smaller(CHUNK_ROWS, rows - first));
  }
}

void growing_end_matrix(Store *store, const int64_t shape[2], int64_t entries) {
  store_numbers(store, "X", "shape", STORED_INT64, shape, 2);
  store_trues(store, "X/data", entries);
}

Status growing_rows(const Source *source, int64_t *rows) {
  Slab offsets = {0};
  TRY(source_describe(source, "X/indptr", &offsets));
  *rows = offsets.rows - 1;
  return offsets.rows > 0 ? NULL : source_damaged(source, "X/indptr", "is empty");
}

bool growing_is_numbered(const Source *source) {
  char encoding[ATTRIBUTE_BYTES];
  source_attribute(source, "obs/_index", "encoding-type", encoding);
  return strcmp(encoding, "array") == 0;
}
