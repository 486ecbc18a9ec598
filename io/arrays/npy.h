// NumPy's .npy format.
#pragma once

#include "io/arrays/element.h"
#include "io/output.h"

// A vector has one column.
typedef struct {
  Element element;
  int dimensions;
  int64_t rows, columns;
  bool is_fortran;
} NpyShape;

enum { NPY_HEADER_BYTES = 128 };

// For floating-point numbers, in the machine's byte order.
void npy_header(const NpyShape *shape, char header[NPY_HEADER_BYTES + 1]);

// By its first bytes.
bool is_npy(int descriptor);
// Sets `offset` to where the numbers start. Refuses a shape that the file does not hold.
Status npy_describe(int descriptor, const char *path, NpyShape *shape, int64_t *offset);

// Writes a matrix in C order, or a vector if `width` is 0. For rank 0 alone.
Status npy_write(const Output *output, Precision precision, const void *values, int64_t rows, int64_t width);
