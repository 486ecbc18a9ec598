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
    store_check_call(store,
                     slab_write(dataset, &(Slab){type, first + count, 0, first, count, values}, *descriptor));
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

Status growing_read(const Source *source, Arena *arena, int32_t columns, int64_t first, int64_t end,
                    int64_t most, Sparse *matrix) {
  enum { USUAL_ROW = 16 };
  int64_t rows = 0, count = smaller(end - first, 1 + most / USUAL_ROW);
  TRY(growing_rows(source, &rows));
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
  int outside = 0;
#pragma omp parallel for reduction(| : outside)
  for (int64_t at = 0; at < matrix->count; at++)
    outside |= (uint32_t)matrix->indices[at] >= (uint32_t)columns;
  return outside ? source_damaged(source, "X", "has an index outside the matrix") : NULL;
}
