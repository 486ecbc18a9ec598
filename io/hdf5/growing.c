#include "io/hdf5/growing.h"

#include <string.h>

#include "io/decimals.h"
#include "io/hdf5/handles.h"

static hid_t type_of(Growing rows) {
  if (!rows.digits) return number_type(memory_type(rows.type), 1 + rows.is_complex, "r", "i");
  hid_t type = H5Tcopy(H5T_C_S1);
  H5Tset_size(type, rows.digits + 1);
  H5Tset_cset(type, H5T_CSET_UTF8);
  return type;
}

void growing_create(Store *store, const char *name, Growing rows, int64_t chunk) {
  if (!store_lays_out(store)) return;
  const int dimensions = rows.width ? 2 : 1;
  HANDLE type = type_of(rows);
  HANDLE space =
      H5Screate_simple(dimensions, (hsize_t[]){0, rows.width}, (hsize_t[]){H5S_UNLIMITED, rows.width});
  HANDLE creation = H5Pcreate(H5P_DATASET_CREATE);
  H5Pset_chunk(creation, dimensions, (hsize_t[]){chunk, rows.width});
  H5Pset_alloc_time(creation, H5D_ALLOC_TIME_EARLY);
  H5Pset_fill_time(creation, H5D_FILL_TIME_NEVER);
  HANDLE dataset = H5Dcreate2(store->file, name, type, space, H5P_DEFAULT, creation, H5P_DEFAULT);
  store_check_call(store, dataset);
}

void growing_append(Store *store, const char *name, Growing given, const void *values, int64_t count) {
  if (!store_lays_out(store)) return;
  HANDLE dataset = open_uncached(store->file, name);
  HANDLE space = H5Dget_space(dataset);
  HANDLE type = type_of(given);
  hsize_t size[2] = {0, 0};
  int *descriptor = NULL;
  if (store_check_call(store, H5Sget_simple_extent_dims(space, size, NULL)) &&
      store_check_call(store, H5Dset_extent(dataset, (hsize_t[]){size[0] + count, given.width})) &&
      store_check_call(store, H5Fget_vfd_handle(store->file, H5P_DEFAULT, (void **)&descriptor)))
    store_check_call(store, slab_write(dataset, type,
                                       &(Slab){.width = given.width,
                                               .first = (int64_t)size[0],
                                               .count = count,
                                               .values = (void *)values},
                                       *descriptor));
}

char *growing_numerals(Arena *arena, int digits, int64_t first, int64_t count) {
  char *texts = NEW(arena, char, count *(digits + 1));
  if (!texts) return NULL;
#pragma omp parallel for if (count > 4096)
  for (int64_t i = 0; i < count; i++) {
    char text[NUMBER_TEXT_BYTES];
    int length = integer_format(first + i, text);
    memcpy(texts + i * (digits + 1), text, smaller(digits, length));
  }
  return texts;
}
