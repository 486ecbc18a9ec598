// What the recommender's launchers share. Each is compiled once for each precision.
#pragma once

#include "factor/shapes.h"
#include "factor/table.h"
#include "launch.h"

static inline Kernel kernel_of(Device *device, const Source *source, const char *name) {
  return opencl_kernel(device, source, sizeof(Real) == sizeof(double) ? PRECISION_DOUBLE : PRECISION_SINGLE,
                       name);
}

static inline Real *vector_at(const Vectors *vectors, int64_t row) {
  return (Real *)vectors->values + row * vectors->stride;
}
