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
hid_t text_type(void);

// The innermost cause of the last failure.
void last_failure(char *text, size_t size);

herr_t slab_read(hid_t dataset, const Slab *slab, hid_t properties);
// `descriptor`, unless negative, is flushed as the writing goes.
herr_t slab_write(hid_t dataset, const Slab *slab, int descriptor);
