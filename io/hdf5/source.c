#include "io/hdf5/source.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/utf8.h"
#include "io/depot/scratch.h"
#include "io/hdf5/handles.h"

// Deflate cannot pack data tighter than about this.
enum { BEST_COMPRESSION = 1100 };
// An array of one value may take next to no room, beside others that do. It may claim so many times the
// file's size, and so many bytes more.
enum { CONSTANT_SHARE = 16, CONSTANT_BYTES = 16 << 20 };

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

static herr_t find_outward_link(hid_t group, const char *name, const H5L_info_t *link, void *found) {
  if (link->type == H5L_TYPE_HARD || link->type == H5L_TYPE_SOFT) return 0;
  snprintf(found, ATTRIBUTE_BYTES, "%s", name);
  return 1;
}

// Walking all links also shows a damaged group, whose members would otherwise pass for absent.
static Status check_links(const Source *source) {
  char name[ATTRIBUTE_BYTES];
  herr_t found = H5Lvisit(source->file, H5_INDEX_NAME, H5_ITER_NATIVE, find_outward_link, name);
  if (found < 0) return unreadable(source, "the file");
  return found ? source_damaged(source, name, "is a link to another file; copy the data into this one")
               : NULL;
}

// A file without the attributes is another program's, or was saved again by one.
static Status read_kind(Source *source) {
  source_attribute(source, "/", "lode_kind", source->kind);
  if (!*source->kind && H5Aexists(source->file, "lode_kind"))
    return source_damaged(source, "lode_kind", "is not a name");
  if (!H5Aexists(source->file, "lode_format")) return NULL;
  HANDLE attribute = H5Aopen(source->file, "lode_format", H5P_DEFAULT);
  HANDLE space = H5Aget_space(attribute);
  double format = 0;
  if (is_single(space)) H5Aread(attribute, H5T_NATIVE_DOUBLE, &format);
  if (!(format >= 1 && format == floor(format)))
    return source_damaged(source, "lode_format", "is not a whole number from 1 up");
  if (format > LODE_FORMAT)
    return REFUSE("%s: its lode_format is %g, and lode %s reads formats up to %d; use a newer lode",
                  source->path, format, LODE_VERSION, LODE_FORMAT);
  source->format = (int)format;
  return NULL;
}

Status source_open(Source *source, const char *path) {
  *source = (Source){.path = path};
  if (access(path, R_OK) != 0) return REFUSE("%s: %s", path, strerror(errno));
  if (!is_hdf5(path)) return REFUSE("%s: this is not an HDF5 file", path);
  HANDLE properties = access_properties();
  if ((source->file = H5Fopen(path, H5F_ACC_RDONLY, properties)) < 0) return unreadable(source, "the file");
  TRY(read_kind(source));
  return check_links(source);
}

void source_close(Source *source) { handle_close(&(hid_t){source->file}); }

bool source_has(const Source *source, const char *name) {
  return H5Lexists(source->file, name, H5P_DEFAULT) > 0;
}

Status source_check_group(const Source *source, const char *name) {
  if (!source_has(source, name)) return NULL;
  HANDLE group = H5Gopen2(source->file, name, H5P_DEFAULT);
  return group < 0 ? source_damaged(source, name, "is not a group") : NULL;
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

static bool lies_elsewhere(hid_t dataset) {
  HANDLE creation = H5Dget_create_plist(dataset);
  return H5Pget_layout(creation) == H5D_VIRTUAL || H5Pget_external_count(creation) > 0;
}

// The library allocates a whole chunk to read any of it, so that is a claim too.
static bool can_hold(const Source *source, hid_t dataset, const hsize_t shape[2], size_t unit) {
  HANDLE creation = H5Dget_create_plist(dataset);
  hsize_t chunk[2] = {0, 1}, file_bytes = 0;
  bool is_packed = H5Pget_nfilters(creation) > 0;
  if (is_packed) H5Pget_chunk(creation, 2, chunk);
  H5Fget_filesize(source->file, &file_bytes);
  double cells = (double)shape[0] * fmax(1, (double)shape[1]), size = (double)file_bytes;
  double claimed = (cells ? fmax(cells, (double)chunk[0] * (double)chunk[1]) : 0) * (double)unit;
  double unexplained = claimed - CONSTANT_SHARE * size - CONSTANT_BYTES;
  // Finding the stored size walks all chunks, so it comes last.
  return unexplained <= 0 ||
         (is_packed && unexplained <= BEST_COMPRESSION * fmin(size, (double)H5Dget_storage_size(dataset)));
}

static Status describe(const Source *source, const char *name, hid_t dataset, Slab *slab) {
  if (dataset < 0)
    return source_damaged(source, name, source_has(source, name) ? "is not an array" : "is missing");
  if (lies_elsewhere(dataset))
    return source_damaged(source, name, "keeps its values in other files; copy them into this one");
  HANDLE space = H5Dget_space(dataset);
  HANDLE type = H5Dget_type(dataset);
  int dimensions = H5Sget_simple_extent_ndims(space);
  hsize_t shape[2] = {0, 0};
  if (dimensions < 1 || dimensions > 2) return source_damaged(source, name, "is not a vector or a matrix");
  H5Sget_simple_extent_dims(space, shape, NULL);
  if (!can_hold(source, dataset, shape, H5Tget_size(type)) || (dimensions == 2 && shape[1] == 0))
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

// The library would clip or round a number that the type does not hold, and make an index of it.
static H5T_conv_ret_t note_misfit(H5T_conv_except_t fault, hid_t from, hid_t to, void *stored, void *read,
                                  void *has_misfit) {
  *(bool *)has_misfit = true;
  return H5T_CONV_ABORT;
}

// Where an array lies in the file in one piece and as `type`, or -1.
static int64_t plain_offset(const Source *source, hid_t dataset, hid_t type, int64_t bytes) {
  HANDLE stored = H5Dget_type(dataset);
  haddr_t offset = H5Dget_offset(dataset);
  hsize_t size = 0;
  H5Fget_filesize(source->file, &size);
  return H5Tequal(stored, type) > 0 && offset < size && (hsize_t)bytes <= size - offset ? (int64_t)offset
                                                                                        : -1;
}

Status source_read(const Source *source, Arena *arena, const char *name, Slab *slab) {
  HANDLE dataset = H5Dopen2(source->file, name, H5P_DEFAULT);
  HANDLE type = memory_type(slab->type);
  Slab found = {0};
  TRY(describe(source, name, dataset, &found));
  if (found.rows != slab->rows || found.width != slab->width)
    return source_damaged(source, name, "has a shape that does not fit the rest of the file");
  if (arena) slab->values = arena_allocate(arena, slab->count * larger(1, slab->width), H5Tget_size(type));
  if (arena) TRY(arena_status(arena));
  // The library would read on one thread.
  int64_t row_bytes = larger(1, slab->width) * (int64_t)H5Tget_size(type);
  int64_t offset = plain_offset(source, dataset, type, slab->rows * row_bytes);
  int *descriptor = NULL;
  if (offset >= 0 && H5Fget_vfd_handle(source->file, H5P_DEFAULT, (void **)&descriptor) >= 0)
    return file_read_at(*descriptor, source->path, slab->values, offset + slab->first * row_bytes,
                        slab->count * row_bytes);
  HANDLE transfer = H5Pcreate(H5P_DATASET_XFER);
  bool has_misfit = false;
  if (H5Tget_class(type) == H5T_INTEGER) H5Pset_type_conv_cb(transfer, note_misfit, &has_misfit);
  if (slab_read(dataset, type, slab, transfer) >= 0) return NULL;
  return has_misfit ? source_damaged(source, name, "holds a number that is too large or not whole")
                    : unreadable(source, name);
}

Status source_read_into(const Source *source, const char *name, StoredType type, void *numbers,
                        int64_t count) {
  return source_read(source, NULL, name, &(Slab){type, count, .count = count, .values = numbers});
}

Status source_read_bytes(const Source *source, Arena *arena, const char *name, Span *bytes) {
  Slab slab = {0};
  TRY(source_describe(source, name, &slab));
  slab = (Slab){STORED_BYTE, slab.rows, .count = slab.rows};
  TRY(source_read(source, arena, name, &slab));
  *bytes = (Span){slab.values, (size_t)slab.rows};
  return NULL;
}

static Status check_names(const Source *source, const char *name, const Names *names) {
  int32_t bad = names->count;
#pragma omp parallel for reduction(min : bad)
  for (int32_t i = 0; i < names->count; i++) {
    Span text = name_span(names, i);
    if (text.length > NAME_BYTES_LIMIT || utf8_valid_bytes(text) < text.length)
      bad = (int32_t)smaller(bad, i);
  }
  if (bad == names->count) return NULL;
  if (name_span(names, bad).length <= NAME_BYTES_LIMIT)
    return REFUSE("%s: %s[%d] is not UTF-8 text", source->path, name, bad);
  return REFUSE("%s: %s[%d] is longer than %d bytes", source->path, name, bad, NAME_BYTES_LIMIT);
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
  return status ? status : check_names(source, name, names);
}

static herr_t add_scalar(hid_t group, const char *name, const H5L_info_t *link, void *object) {
  HANDLE dataset = H5Dopen2(group, name, H5P_DEFAULT);
  if (lies_elsewhere(dataset)) return 0;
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
