// Dense HDF5 datasets of real or complex numbers. Complex ones are pairs named r and i, as h5py has them.
#pragma once

#include "io/array.h"
#include "io/hdf5/store.h"

// Finds the dataset in the array's open source, and fills in its shape.
Status dense_describe(Array *array, const ArrayOptions *options);
// Reads the array's rows `first` to `first + count`, in the order in which they are stored.
Status dense_read(const Array *array, int64_t first, int64_t count, double *values);

// The rest is for datasets whose length is not known at first, in a store of one rank.
typedef struct {
  StoredType type;
  int parts;
  int64_t width;  // 0 for a vector.
} Growing;

// The first call makes the dataset. Reals are given as doubles, whatever type they are stored as.
void dense_append(Store *store, const char *name, Growing shape, const void *values, int64_t rows);
// Appends the decimal numbers from `first` on, as texts of up to `digits` characters.
void dense_append_numerals(Store *store, const char *name, int digits, int64_t first, int64_t count);
// Those texts, each in digits + 1 bytes. NULL if there is no memory.
char *dense_numerals(Arena *arena, int digits, int64_t first, int64_t count);

// Each makes an empty vector for io/hdf5/spread.h.
void dense_reserve(Store *store, const char *name, StoredType type, int parts, int64_t chunk);
void dense_reserve_numerals(Store *store, const char *name, int digits, int64_t chunk);
