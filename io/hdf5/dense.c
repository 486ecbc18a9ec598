#include "io/hdf5/dense.h"

#include "io/hdf5/handles.h"

enum { CHUNK_BYTES = 256 << 10, SMALLEST_CHUNK_BYTES = 4 << 10 };

// Takes over `part`.
static hid_t number_type(hid_t part, int parts, const char *real, const char *imaginary) {
  if (parts == 1) return part;
  HANDLE owned = part;
  hid_t pair = H5Tcreate(H5T_COMPOUND, 2 * H5Tget_size(owned));
  H5Tinsert(pair, real, 0, owned);
  H5Tinsert(pair, imaginary, H5Tget_size(owned), owned);
  return pair;
}

typedef struct {
  char name[ATTRIBUTE_BYTES];
  int count;
} Found;

static herr_t note_dataset(hid_t group, const char *name, const H5L_info_t *link, void *context) {
  Found *found = context;
  HANDLE dataset = link->type == H5L_TYPE_HARD ? H5Dopen2(group, name, H5P_DEFAULT) : -1;
  HANDLE space = H5Dget_space(dataset);
  if (H5Sget_simple_extent_ndims(space) > 0 && found->count++ == 0)
    snprintf(found->name, sizeof found->name, "%s", name);
  return 0;
}

static Status find_dataset(Array *array, const ArrayOptions *options) {
  const Source *source = &array->source;
  Found found = {0};
  const char *name = options->dataset;
  if (!name && options->usual_dataset && source_has(source, options->usual_dataset))
    name = options->usual_dataset;
  if (!name && source_has(source, "X")) name = "X";
  if (!name) H5Lvisit(source->file, H5_INDEX_NAME, H5_ITER_INC, note_dataset, &found);
  if (!name && found.count != 1)
    return REFUSE("%s: it has %d arrays, and none is named %s; see --help on naming one", array->path,
                  found.count, options->usual_dataset ? options->usual_dataset : "X");
  snprintf(array->dataset, sizeof array->dataset, "%s", name ? name : found.name);
  return NULL;
}

// The names of a complex number's parts, or NULL. MATLAB spells them out.
static const char *const *part_names(hid_t type) {
  static const char *const names[][2] = {{"r", "i"}, {"real", "imag"}};
  for (int i = 0; i < LENGTH(names) && H5Tget_class(type) == H5T_COMPOUND && H5Tget_nmembers(type) == 2; i++)
    if (H5Tget_member_index(type, names[i][0]) >= 0 && H5Tget_member_index(type, names[i][1]) >= 0)
      return names[i];
  return NULL;
}

Status dense_describe(Array *array, const ArrayOptions *options) {
  TRY(find_dataset(array, options));
  HANDLE dataset = H5Dopen2(array->source.file, array->dataset, H5P_DEFAULT);
  if (dataset < 0 && source_has(&array->source, array->dataset))
    return source_damaged(&array->source, array->dataset, "is not a dense array");
  Slab slab = {0};
  TRY(source_describe(&array->source, array->dataset, &slab));
  HANDLE stored = H5Dget_type(dataset);
  int parts = part_names(stored) ? 2 : 1;
  HANDLE part = parts == 2 ? H5Tget_member_type(stored, 0) : H5Tcopy(stored);
  if (H5Tget_class(part) != H5T_FLOAT && H5Tget_class(part) != H5T_INTEGER)
    return source_damaged(&array->source, array->dataset, "does not hold numbers");
  array->element =
      (Element){H5Tget_class(part) == H5T_FLOAT ? 'f' : 'i', (int)H5Tget_size(part), parts, false};
  array->rows = slab.rows;
  array->columns = larger(1, slab.width);
  array->dimensions = slab.width ? 2 : 1;
  return NULL;
}

Status dense_read(const Array *array, int64_t first, int64_t count, double *values) {
  HANDLE dataset = H5Dopen2(array->source.file, array->dataset, H5P_DEFAULT);
  HANDLE stored = H5Dget_type(dataset);
  const char *const *names = part_names(stored);
  HANDLE type = number_type(memory_type(STORED_DOUBLE), names ? 2 : 1, names ? names[0] : NULL,
                            names ? names[1] : NULL);
  hsize_t start[2] = {0, 0}, size[2] = {array->columns, array->columns};
  start[array->is_stored_by_columns] = first;
  size[array->is_stored_by_columns] = count;
  HANDLE in_file = H5Dget_space(dataset);
  HANDLE in_memory = H5Screate_simple(array->dimensions, size, NULL);
  if (H5Sselect_hyperslab(in_file, H5S_SELECT_SET, start, NULL, size, NULL) >= 0 &&
      H5Dread(dataset, type, in_memory, in_file, H5P_DEFAULT, values) >= 0)
    return NULL;
  char cause[256];
  last_failure(cause, sizeof cause);
  return REFUSE("%s: cannot read %s: %s", array->path, array->dataset, cause);
}

// Chunks are about as large as the first piece, so that a small file stays small.
static hid_t create_growing(hid_t file, const char *name, hid_t type, int64_t width, int64_t rows) {
  int64_t row_bytes = (int64_t)H5Tget_size(type) * larger(1, width);
  int64_t chunk_rows = larger(SMALLEST_CHUNK_BYTES, smaller(CHUNK_BYTES, rows * row_bytes)) / row_bytes;
  HANDLE space = H5Screate_simple(width ? 2 : 1, (hsize_t[]){0, width}, (hsize_t[]){H5S_UNLIMITED, width});
  HANDLE creation = H5Pcreate(H5P_DATASET_CREATE);
  H5Pset_chunk(creation, width ? 2 : 1, (hsize_t[]){larger(1, chunk_rows), width});
  return H5Dcreate2(file, name, type, space, H5P_DEFAULT, creation, H5P_DEFAULT);
}

static void append(Store *store, const char *name, hid_t stored, hid_t given, int64_t width,
                   const void *values, int64_t rows) {
  if (store->status) return;
  HANDLE dataset = H5Lexists(store->file, name, H5P_DEFAULT) > 0
                       ? H5Dopen2(store->file, name, H5P_DEFAULT)
                       : create_growing(store->file, name, stored, width, rows);
  HANDLE before = H5Dget_space(dataset);
  hsize_t start[2] = {0, 0}, size[2] = {rows, width};
  if (!store_check_call(store, H5Sget_simple_extent_dims(before, start, NULL)) || rows == 0 ||
      !store_check_call(store, H5Dset_extent(dataset, (hsize_t[]){start[0] + rows, width})))
    return;
  start[1] = 0;
  HANDLE in_file = H5Dget_space(dataset);
  HANDLE in_memory = H5Screate_simple(width ? 2 : 1, size, NULL);
  int *descriptor = NULL;
  // The flush shows a full disk now, and not when the dataset is closed.
  if (store_check_call(store, H5Sselect_hyperslab(in_file, H5S_SELECT_SET, start, NULL, size, NULL)) &&
      store_check_call(store, H5Dwrite(dataset, given, in_memory, in_file, H5P_DEFAULT, values)) &&
      store_check_call(store, H5Dflush(dataset)) &&
      store_check_call(store, H5Fget_vfd_handle(store->file, H5P_DEFAULT, (void **)&descriptor)))
    start_writeback(*descriptor);
}

void dense_append(Store *store, const char *name, Growing shape, const void *values, int64_t rows) {
  HANDLE stored = number_type(memory_type(shape.type), shape.parts, "r", "i");
  HANDLE given = number_type(memory_type(shape.type == STORED_FLOAT ? STORED_DOUBLE : shape.type),
                             shape.parts, "r", "i");
  append(store, name, stored, given, shape.width, values, rows);
}

char *dense_numerals(Arena *arena, int digits, int64_t first, int64_t count) {
  char *texts = NEW(arena, char, count *(digits + 1));
  if (!texts) return NULL;
#pragma omp parallel for if (count > 4096)
  for (int64_t i = 0; i < count; i++)
    snprintf(texts + i * (digits + 1), digits + 1, "%lld", (long long)first + i);
  return texts;
}

static hid_t numeral_type(int digits) {
  hid_t type = H5Tcopy(H5T_C_S1);
  H5Tset_size(type, digits + 1);
  H5Tset_cset(type, H5T_CSET_UTF8);
  return type;
}

void dense_append_numerals(Store *store, const char *name, int digits, int64_t first, int64_t count) {
  SCOPED Arena scratch = {0};
  const char *texts = dense_numerals(&scratch, digits, first, count);
  HANDLE type = numeral_type(digits);
  if (store_check(store, arena_status(&scratch))) append(store, name, type, type, 0, texts, count);
}

void dense_reserve(Store *store, const char *name, StoredType type, int parts, int64_t chunk) {
  HANDLE stored = number_type(memory_type(type), parts, "r", "i");
  store_growing_as(store, name, stored, chunk);
}

void dense_reserve_numerals(Store *store, const char *name, int digits, int64_t chunk) {
  HANDLE stored = numeral_type(digits);
  store_growing_as(store, name, stored, chunk);
}
