// Small tools for C, CUDA and OpenCL C alike.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Marks per-element logic that the CPU and the GPU both compile.
#ifdef __CUDACC__
#define PORTABLE static inline __host__ __device__
#else
#define PORTABLE static inline
#endif

// Marks a pointer into a device buffer, where OpenCL C has to be told.
#ifdef __OPENCL_C_VERSION__
#define IN_BUFFER __global
#else
#define IN_BUFFER
#endif

#define LENGTH(array) ((int)(sizeof(array) / sizeof *(array)))

PORTABLE int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }
PORTABLE int64_t larger(int64_t a, int64_t b) { return a > b ? a : b; }
PORTABLE int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }
PORTABLE int64_t round_up(int64_t a, int64_t b) { return divide_up(a, b) * b; }

// Where part `part` starts when `total` things are cut into `parts` equal parts.
PORTABLE int64_t share_start(int64_t total, int64_t parts, int64_t part) {
  return total / parts * part + total % parts * part / parts;
}

// The range that holds `position`: the last i below `count` with starts[i] <= position.
PORTABLE int64_t range_of(IN_BUFFER const int64_t *starts, int64_t count, int64_t position) {
  int64_t low = 0;
  while (count > 1) {
    int64_t lower = count / 2;
    if (starts[low + lower] <= position) low += lower;
    count -= lower;
  }
  return low;
}

// Text that someone else owns. It need not end in a NUL.
typedef struct {
  const char *bytes;
  size_t length;
} Span;
