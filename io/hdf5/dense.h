// Dense HDF5 datasets of real or complex numbers. Complex ones are pairs named r and i, as h5py has them.
#pragma once

#include "io/arrays/array.h"
#include "io/hdf5/store.h"

// Finds the dataset in the array's open source, and fills in its shape.
Status dense_describe(Array *array, const ArrayOptions *options);
// Reads the array's rows `first` to `first + count`, in the order in which they are stored.
Status dense_read(const Array *array, int64_t first, int64_t count, double *values);
