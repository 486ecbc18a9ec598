// Runs a check on every back end that is present: each CPU instruction set, CUDA and OpenCL.
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
// cmocka needs the headers above.
#include <cmocka.h>

#include "core/placement.h"

typedef struct {
  Device *device;
  Precision precision;
  Arena host, memory;  // `memory` is on the device.
  uint64_t random;
  char label[128];  // Says which case failed.
} Bench;

// Calls `check` for each back end but OpenCL, precision and width. `widths` ends in 0.
void on_every_backend(void (*check)(Bench *bench, int width), const int *widths);
// Also for each OpenCL device, a CPU being tried in a GPU's shapes too, and for launch shapes set by hand.
void on_every_backend_and_opencl(void (*check)(Bench *bench, int width), const int *widths);

void assert_ok(Status status);
// Fails for NaN too. `tolerance` is absolute.
#define assert_near(bench, actual, expected, tolerance) \
  check_near(bench, actual, expected, tolerance, __FILE__, __LINE__)
void check_near(const Bench *bench, double actual, double expected, double tolerance, const char *file,
                int line);

// What rounding in the bench's precision may add up to, relative to the sizes involved.
double rounding(const Bench *bench);

// In [low, high), exact in single precision.
double uniform(Bench *bench, double low, double high);

// Copies between doubles on the host and reals on the device.
void *reals_to_device(Bench *bench, const double *values, int64_t count);
double *reals_from_device(Bench *bench, const void *buffer, int64_t count);
void *from_device(Bench *bench, const void *buffer, size_t bytes);
// A device buffer of NaNs.
void *poisoned(Bench *bench, size_t bytes);

// Vectors on the device, with their values and biases as doubles on the host, padded alike.
typedef struct {
  Vectors device;
  double *values, *biases;
} Mirrored;

Mirrored random_vectors(Bench *bench, int32_t count, int width, double size, double bias_size);
Mirrored read_back(Bench *bench, const Vectors *vectors);
double product_of(const Mirrored *a, int64_t i, const Mirrored *b, int64_t j);

// Rows of the given lengths, starting at row `first_row`, with values from 1 to 5.
Sparse random_rows(Bench *bench, int32_t first_row, const int *lengths, int32_t rows, int32_t columns);
