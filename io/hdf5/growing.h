// Arrays whose length is not known at first. The rank that lays the store out appends to them.
#pragma once

#include "io/hdf5/store.h"

// What a row is.
typedef struct {
  StoredType type;
  bool is_complex;
  int64_t width;  // 0 in a vector.
  int digits;     // Unless 0, a row is the text of a number that has up to so many.
} Growing;

// An empty array, stored in pieces of `chunk` rows. Those are allocated as it grows, and not filled.
void growing_create(Store *store, const char *name, Growing rows, int64_t chunk);
// The values are as `given` says, and HDF5 converts them.
void growing_append(Store *store, const char *name, Growing given, const void *values, int64_t count);

// The rows of the numbers from `first` on, for such `digits`. NULL if there is no memory.
char *growing_numerals(Arena *arena, int digits, int64_t first, int64_t count);
