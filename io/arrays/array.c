#include "io/arrays/array.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <sys/stat.h>
#include <unistd.h>

#include "io/arrays/npy.h"
#include "io/hdf5/dense.h"
#include "io/lines/grid.h"

// Decoded within a core's first cache or two.
enum { PIECE_PARTS = 4096 };

Status array_open_plain(Array *array, const char *path) {
  bool is_input = strcmp(path, "-") == 0;
  *array = (Array){.path = is_input ? "standard input" : path};
  array->descriptor = is_input ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
  array->has_descriptor = array->descriptor >= 0;
  struct stat about;
  if (!array->has_descriptor || fstat(array->descriptor, &about) != 0)
    return REFUSE("%s: %s", path, strerror(errno));
  return S_ISDIR(about.st_mode) ? REFUSE("%s: this is a folder", path) : NULL;
}

static Status open_any(Array *array, const char *path, const ArrayOptions *options) {
  if (is_hdf5(path)) {
    *array = (Array){.path = path};
    TRY(source_open(&array->source, path));
    return dense_describe(array, options);
  }
  TRY(array_open_plain(array, path));
  if (!is_npy(array->descriptor))
    return has_extension(path, ".npy") || has_extension(path, ".npz")
               ? REFUSE("%s: this is not a .npy file; write one with numpy.save", path)
               : grid_spool(array, options);
  NpyShape shape;
  TRY(npy_describe(array->descriptor, array->path, &shape, &array->offset));
  array->rows = shape.rows;
  array->columns = shape.columns;
  array->dimensions = shape.dimensions;
  array->element = shape.element;
  array->is_stored_by_columns = shape.is_fortran;
  return NULL;
}

Status array_open(Array *array, const char *path, const ArrayOptions *options) {
  TRY(open_any(array, path, options));
  return array->rows && array->columns ? NULL : REFUSE("%s: there are no numbers in it", array->path);
}

void array_close(Array *array) {
  if (array->has_descriptor) close(array->descriptor);
  source_close(&array->source);
  *array = (Array){0};
}

void array_turn(Array *array) {
  int64_t rows = array->rows;
  array->rows = array->columns;
  array->columns = rows;
  array->is_stored_by_columns = !array->is_stored_by_columns;
  array->is_turned = !array->is_turned;
}

// Copies `count` numbers, which lie side by side, to every `step`-th place.
static void scatter(const double *numbers, int64_t count, int parts, int64_t step, double *values) {
  for (int64_t i = 0; i < count; i++)
    for (int part = 0; part < parts; part++) values[i * step * parts + part] = numbers[i * parts + part];
}

// The window is `runs` stretches of the file. Returns errno's value, or -1 if the file has shrunk.
static int read_plain(const Array *array, int64_t first, int64_t count, double *values, bool *finite) {
  const int parts = array->element.parts;
  const bool across = array->is_stored_by_columns && array->columns > 1;
  const int64_t runs = across ? array->columns : 1, length = across ? count : count * array->columns;
  const int64_t piece = PIECE_PARTS / parts, pieces = divide_up(length, piece),
                bytes = array->element.bytes * parts;
  int error = 0;
  bool all_finite = true;
#pragma omp parallel for reduction(&& : all_finite) if (runs * length > 16 * piece)
  for (int64_t task = 0; task < runs * pieces; task++) {
    double raw[PIECE_PARTS], decoded[PIECE_PARTS];
    int64_t run = task % runs, start = task / runs * piece, size = smaller(piece, length - start);
    int64_t place = (across ? run * array->rows + first : first * array->columns) + start;
    ssize_t got = pread(array->descriptor, raw, size * bytes, array->offset + place * bytes);
    if (got != size * bytes) {
#pragma omp atomic write
      error = got < 0 ? errno : -1;
      continue;
    }
    all_finite =
        element_decode(array->element, raw, size * parts, across ? decoded : values + start * parts) &&
        all_finite;
    if (across) scatter(decoded, size, parts, runs, values + (start * runs + run) * parts);
  }
  *finite = all_finite;
  return error;
}

static Status read_dataset(const Array *array, int64_t first, int64_t count, double *values, bool *finite) {
  SCOPED Arena scratch = {0};
  const int parts = array->element.parts;
  int64_t total = count * array->columns * parts;
  double *stored = array->is_stored_by_columns ? NEW(&scratch, double, total) : values;
  TRY(arena_status(&scratch));
  TRY(dense_read(array, first, count, stored));
  for (int64_t column = 0; stored != values && column < array->columns; column++)
    scatter(stored + column * count * parts, count, parts, array->columns, values + column * parts);
  *finite = element_decode((Element){'f', sizeof(double), parts, false}, values, total, values);
  return NULL;
}

Status array_read(const Array *array, int64_t first, int64_t count, double *values) {
  bool finite = true;
  if (count == 0) return NULL;
  if (!array->has_descriptor) TRY(read_dataset(array, first, count, values, &finite));
  int error = array->has_descriptor ? read_plain(array, first, count, values, &finite) : 0;
  if (error)
    return FAIL("%s: %s", array->path,
                error < 0 ? "the file shrank while it was being read" : strerror(error));
  if (finite) return NULL;
  int64_t at = 0;
  while (isfinite(values[at])) at++;
  int64_t number = at / array->element.parts,
          place[2] = {first + number / array->columns, number % array->columns};
  const char *what = isnan(values[at]) ? "NaN" : "infinite";
  if (array->dimensions == 1)
    return REFUSE("%s: element [%lld] is %s, not a finite number", array->path,
                  (long long)place[0] + place[1], what);
  return REFUSE("%s: element [%lld, %lld] is %s, not a finite number", array->path,
                (long long)place[array->is_turned], (long long)place[!array->is_turned], what);
}
