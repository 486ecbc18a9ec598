// The HDF5 library, for the files in this folder.
#pragma once

#include <hdf5.h>

#include "io/hdf5/stored.h"

// Closes any kind of identifier when its variable goes out of scope.
#define HANDLE __attribute__((cleanup(handle_close))) hid_t
void handle_close(const hid_t *handle);

// New access properties. Silences the library's own reports.
hid_t access_properties(void);

hid_t memory_type(StoredType type);
// Takes over `part`. With two `parts` it is a complex number, whose members get these names.
hid_t number_type(hid_t part, int parts, const char *real, const char *imaginary);
hid_t text_type(void);

// The innermost cause of the last failure.
void last_failure(char *text, size_t size);

// Without a cache of chunks, a full disk shows in the write and not when the array is closed.
hid_t open_uncached(hid_t file, const char *name);

// `type` is that of the values, whatever the slab says.
herr_t slab_read(hid_t dataset, hid_t type, const Slab *slab, hid_t properties);
// `descriptor`, unless negative, is flushed as the writing goes.
herr_t slab_write(hid_t dataset, hid_t type, const Slab *slab, int descriptor);
