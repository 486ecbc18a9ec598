// NumPy's .npy format.
#pragma once

#include "core/real.h"
#include "io/output.h"

// Writes a matrix in C order, or a vector if `width` is 0. For rank 0 alone.
Status npy_write(const Output *output, Precision precision, const void *values, int64_t rows, int64_t width);
