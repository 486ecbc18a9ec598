// A dense matrix in a file, of which each rank reads the windows that it needs: .npy, HDF5 or delimited text.
#pragma once

#include "io/arrays/element.h"
#include "io/hdf5/source.h"

typedef struct {
  const char *path;
  int64_t rows, columns;
  int dimensions;  // A vector is one column.
  Element element;
  bool is_stored_by_columns, is_turned;  // Messages name places as they were before array_turn.

  // The numbers are in a plain file from `offset` on, or in an HDF5 dataset.
  bool has_descriptor;
  int descriptor;
  int64_t offset;
  Source source;
  char dataset[ATTRIBUTE_BYTES];
} Array;

typedef struct {
  const char *dataset;        // The one to read from HDF5. If NULL: `usual_dataset`, X, or the only one.
  const char *usual_dataset;  // May be NULL.
  const char *encoding;
  int separator;  // 0 to detect it.
} ArrayOptions;

// Refuses an array without numbers.
Status array_open(Array *array, const char *path, const ArrayOptions *options);
// Opens a plain file, and leaves the shape to the caller.
Status array_open_plain(Array *array, const char *path);
void array_close(Array *array);
#define SCOPED_ARRAY __attribute__((cleanup(array_close)))

// Transposes it.
void array_turn(Array *array);

// Reads whole rows, as columns × element.parts values each. Refuses a number that is not finite.
Status array_read(const Array *array, int64_t first, int64_t count, double *values);
