#include "io/hdf5/source.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "io/hdf5/handles.h"

// Deflate cannot pack data tighter than about this.
enum { BEST_COMPRESSION = 1100 };

bool is_hdf5(const char *path) {
  struct stat about;
  if (stat(path, &about) != 0 || !S_ISREG(about.st_mode)) return false;
  char magic[8] = "";
  int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return false;
  bool found =
      pread(descriptor, magic, sizeof magic, 0) > 0 && memcmp(magic, "\x89HDF\r\n\x1a\n", sizeof magic) == 0;
  close(descriptor);
  return found;
}

void hdf5_version(char *text, size_t size) {
  unsigned major = 0, minor = 0, release = 0;
  H5get_libversion(&major, &minor, &release);
  snprintf(text, size, "%u.%u.%u", major, minor, release);
}

Status source_damaged(const Source *source, const char *name, const char *cause) {
  return REFUSE("%s: %s %s", source->path, name, cause);
}

static Status unreadable(const Source *source, const char *name) {
  char cause[256];
  last_failure(cause, sizeof cause);
  return REFUSE("%s: cannot read %s: %s", source->path, name, cause);
}

static bool is_single(hid_t space) { return H5Sget_simple_extent_npoints(space) == 1; }

Status source_open(Source *source, const char *path) {
  *source = (Source){.path = path};
  if (access(path, R_OK) != 0) return REFUSE("%s: %s", path, strerror(errno));
  if (!is_hdf5(path)) return REFUSE("%s: this is not an HDF5 file", path);
  HANDLE properties = access_properties();
  if ((source->file = H5Fopen(path, H5F_ACC_RDONLY, properties)) < 0) return unreadable(source, "the file");
  source_attribute(source, "/", "lode_kind", source->kind);
  HANDLE format = H5Aopen(source->file, "lode_format", H5P_DEFAULT);
  HANDLE space = H5Aget_space(format);
  if (is_single(space)) H5Aread(format, H5T_NATIVE_INT, &source->format);
  if (source->format <= LODE_FORMAT) return NULL;
  return REFUSE("%s: its lode_format is %d, and lode %s reads formats up to %d; use a newer lode", path,
                source->format, LODE_VERSION, LODE_FORMAT);
}

void source_close(Source *source) { handle_close(&(hid_t){source->file}); }

bool source_has(const Source *source, const char *name) {
  return H5Lexists(source->file, name, H5P_DEFAULT) > 0;
}

// Reads one text, of fixed or variable length, from an attribute or a dataset.
static void read_text(hid_t node, bool is_attribute, char *text, size_t size) {
  *text = '\0';
  HANDLE stored = is_attribute ? H5Aget_type(node) : H5Dget_type(node);
  HANDLE space = is_attribute ? H5Aget_space(node) : H5Dget_space(node);
  if (H5Tget_class(stored) != H5T_STRING || !is_single(space)) return;
  HANDLE type = H5Tcopy(stored);
  bool variable = H5Tis_variable_str(stored) > 0;
  if (!variable) H5Tset_size(type, size);
  if (!variable) H5Tset_strpad(type, H5T_STR_NULLTERM);
  char *held = NULL;
  void *target = variable ? (void *)&held : text;
  if ((is_attribute ? H5Aread(node, type, target)
                    : H5Dread(node, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, target)) < 0)
    return;
  if (held) snprintf(text, size, "%s", held);
  H5free_memory(held);
}

void source_attribute(const Source *source, const char *name, const char *attribute,
                      char text[ATTRIBUTE_BYTES]) {
  HANDLE node = H5Aopen_by_name(source->file, name, attribute, H5P_DEFAULT, H5P_DEFAULT);
  read_text(node, true, text, ATTRIBUTE_BYTES);
}

static Status describe(const Source *source, const char *name, hid_t dataset, Slab *slab) {
  if (dataset < 0) return source_damaged(source, name, "is missing");
  HANDLE space = H5Dget_space(dataset);
  HANDLE type = H5Dget_type(dataset);
  int dimensions = H5Sget_simple_extent_ndims(space);
  hsize_t shape[2] = {0, 0}, file_bytes = 0;
  if (dimensions < 1 || dimensions > 2) return source_damaged(source, name, "is not a vector or a matrix");
  H5Sget_simple_extent_dims(space, shape, NULL);
  H5Fget_filesize(source->file, &file_bytes);
  if ((double)shape[0] * (shape[1] ? (double)shape[1] : 1) > (double)file_bytes * BEST_COMPRESSION ||
      (dimensions == 2 && shape[1] == 0))
    return source_damaged(source, name, "claims a size that the file cannot hold");
  bool wide = H5Tget_size(type) > sizeof(float);
  slab->type = H5Tget_class(type) == H5T_FLOAT ? (wide ? STORED_DOUBLE : STORED_FLOAT) : STORED_INT64;
  slab->rows = (int64_t)shape[0];
  slab->width = (int64_t)shape[1];
  return NULL;
}

Status source_describe(const Source *source, const char *name, Slab *slab) {
  HANDLE dataset = H5Dopen2(source->file, name, H5P_DEFAULT);
  return describe(source, name, dataset, slab);
}

Status source_read(const Source *source, Arena *arena, const char *name, Slab *slab) {
  HANDLE dataset = H5Dopen2(source->file, name, H5P_DEFAULT);
  HANDLE type = memory_type(slab->type);
  Slab found = {0};
  TRY(describe(source, name, dataset, &found));
  if (found.rows != slab->rows || found.width != slab->width)
    return source_damaged(source, name, "has a shape that does not fit the rest of the file");
  slab->values = arena_allocate(arena, slab->count * larger(1, slab->width), H5Tget_size(type));
  TRY(arena_status(arena));
  return slab_transfer(dataset, slab, false, -1) < 0 ? unreadable(source, name) : NULL;
}

Status source_names(const Source *source, Arena *arena, const char *name, Names *names) {
  SCOPED Arena scratch = {0};
  HANDLE dataset = H5Dopen2(source->file, name, H5P_DEFAULT);
  Slab slab = {0};
  TRY(describe(source, name, dataset, &slab));
  HANDLE type = H5Dget_type(dataset);
  HANDLE space = H5Dget_space(dataset);
  size_t size = H5Tget_size(type);
  if (H5Tget_class(type) != H5T_STRING || slab.width || slab.rows >= INT32_MAX || size > NAME_BYTES_LIMIT)
    return source_damaged(source, name, "is not a list of names");
  char *stored = arena_allocate(&scratch, slab.rows, size);
  Span *spans = NEW(&scratch, Span, slab.rows);
  TRY(arena_status(&scratch));
  bool variable = H5Tis_variable_str(type) > 0;
  Status status =
      H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, stored) < 0 ? unreadable(source, name) : NULL;
  for (int64_t i = 0; i < slab.rows && !status; i++) {
    const char *text = variable ? ((char **)stored)[i] : stored + i * size;
    spans[i] = text ? (Span){text, variable ? strlen(text) : strnlen(text, size)} : span_of("");
  }
  if (!status) status = names_from_spans(arena, spans, slab.rows, names);
  if (variable) H5Dvlen_reclaim(type, space, H5P_DEFAULT, stored);
  return status;
}

static herr_t add_scalar(hid_t group, const char *name, const H5L_info_t *link, void *object) {
  HANDLE dataset = H5Dopen2(group, name, H5P_DEFAULT);
  HANDLE type = H5Dget_type(dataset);
  HANDLE space = H5Dget_space(dataset);
  if (!is_single(space)) return 0;
  char text[NAME_BYTES_LIMIT];
  double number = 0;
  if (H5Tget_class(type) == H5T_STRING) {
    read_text(dataset, false, text, sizeof text);
    cJSON_AddStringToObject(object, name, text);
  } else if (H5Dread(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, &number) >= 0) {
    cJSON_AddItemToObject(
        object, name,
        H5Tget_class(type) == H5T_ENUM ? cJSON_CreateBool(number != 0) : cJSON_CreateNumber(number));
  }
  return 0;
}

void source_scalars(const Source *source, const char *name, cJSON *object) {
  H5Literate_by_name(source->file, name, H5_INDEX_NAME, H5_ITER_INC, NULL, add_scalar, object, H5P_DEFAULT);
}
