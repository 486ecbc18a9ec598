#include "io/hdf5/dense.h"

#include "io/hdf5/handles.h"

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
