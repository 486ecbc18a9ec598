// Arrays whose floating-point type is chosen at run time.
#pragma once

#include "core/basics.h"

typedef enum { PRECISION_SINGLE, PRECISION_DOUBLE } Precision;

// Rows of dense matrices on a device are padded with zeros to whole cache lines and tensor-core tiles.
enum { ROW_ALIGNMENT = 16 };

PORTABLE size_t real_bytes(Precision precision) {
  return precision == PRECISION_DOUBLE ? sizeof(double) : sizeof(float);
}

PORTABLE double real_get(Precision precision, const void *array, int64_t index) {
  return precision == PRECISION_DOUBLE ? ((const double *)array)[index] : ((const float *)array)[index];
}

PORTABLE void real_set(Precision precision, void *array, int64_t index, double value) {
  if (precision == PRECISION_DOUBLE)
    ((double *)array)[index] = value;
  else
    ((float *)array)[index] = (float)value;
}
