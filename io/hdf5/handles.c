#include "io/hdf5/handles.h"

#include <string.h>

#include "io/output.h"

// Far below the 2 GB at which MPI-IO fails, and small enough for the disk to start early.
enum { TRANSFER_BYTES = 32 << 20 };

void handle_close(const hid_t *handle) {
  if (*handle <= 0) return;
  // Every call clears the library's record of a failure, which the caller may still need.
  hid_t errors = H5Eget_current_stack();
  H5Idec_ref(*handle);
  H5Eset_current_stack(errors);
}

hid_t access_properties(void) {
  // The library's exit handler crashes on a file that could not be closed, as on a full disk.
  H5dont_atexit();
  H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
  hid_t access = H5Pcreate(H5P_FILE_ACCESS);
  // Locks fail on some cluster file systems, and nobody else knows a draft's name.
  H5Pset_file_locking(access, false, true);
  return access;
}

hid_t memory_type(StoredType type) {
  if (type != STORED_BOOL)
    return H5Tcopy(type == STORED_BYTE    ? H5T_NATIVE_UINT8
                   : type == STORED_INT32 ? H5T_NATIVE_INT32
                   : type == STORED_INT64 ? H5T_NATIVE_INT64
                   : type == STORED_FLOAT ? H5T_NATIVE_FLOAT
                                          : H5T_NATIVE_DOUBLE);
  hid_t booleans = H5Tenum_create(H5T_NATIVE_INT8);
  H5Tenum_insert(booleans, "FALSE", &(int8_t){0});
  H5Tenum_insert(booleans, "TRUE", &(int8_t){1});
  return booleans;
}

hid_t text_type(void) {
  hid_t type = H5Tcopy(H5T_C_S1);
  H5Tset_size(type, H5T_VARIABLE);
  H5Tset_cset(type, H5T_CSET_UTF8);
  return type;
}

typedef struct {
  char *text;
  size_t size;
} Room;

static herr_t take_innermost(unsigned depth, const H5E_error2_t *error, void *context) {
  const Room *room = context;
  const char *marker = "error message = '", *system = strstr(error->desc, marker);
  const char *cause = system ? system + strlen(marker) : error->desc;
  snprintf(room->text, room->size, "%.*s", (int)strcspn(cause, system ? "'" : "\n"), cause);
  return 1;
}

void last_failure(char *text, size_t size) {
  snprintf(text, size, "HDF5 failed");
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, take_innermost, &(Room){text, size});
}

hid_t open_uncached(hid_t file, const char *name) {
  HANDLE access = H5Pcreate(H5P_DATASET_ACCESS);
  H5Pset_chunk_cache(access, 0, 0, H5D_CHUNK_CACHE_W0_DEFAULT);
  return H5Dopen2(file, name, access);
}

static herr_t transfer(hid_t dataset, hid_t type, const Slab *slab, bool writing, int descriptor,
                       hid_t properties) {
  HANDLE in_file = H5Dget_space(dataset);
  int64_t row_bytes = (int64_t)H5Tget_size(type) * larger(1, slab->width);
  int64_t batch = larger(1, TRANSFER_BYTES / row_bytes);
  herr_t result = 0;
  for (int64_t done = 0; done < slab->count && result >= 0; done += batch) {
    hsize_t start[2] = {slab->first + done, 0}, size[2] = {smaller(batch, slab->count - done), slab->width};
    HANDLE in_memory = H5Screate_simple(slab->width ? 2 : 1, size, NULL);
    char *values = (char *)slab->values + done * row_bytes;
    result = H5Sselect_hyperslab(in_file, H5S_SELECT_SET, start, NULL, size, NULL);
    if (result >= 0)
      result = writing ? H5Dwrite(dataset, type, in_memory, in_file, properties, values)
                       : H5Dread(dataset, type, in_memory, in_file, properties, values);
    if (result >= 0 && descriptor >= 0) start_writeback(descriptor);
  }
  return result;
}

herr_t slab_read(hid_t dataset, hid_t type, const Slab *slab, hid_t properties) {
  return transfer(dataset, type, slab, false, -1, properties);
}

herr_t slab_write(hid_t dataset, hid_t type, const Slab *slab, int descriptor) {
  return transfer(dataset, type, slab, true, descriptor, H5P_DEFAULT);
}

hid_t number_type(hid_t part, int parts, const char *real, const char *imaginary) {
  if (parts == 1) return part;
  HANDLE owned = part;
  hid_t pair = H5Tcreate(H5T_COMPOUND, 2 * H5Tget_size(owned));
  H5Tinsert(pair, real, 0, owned);
  H5Tinsert(pair, imaginary, H5Tget_size(owned), owned);
  return pair;
}
