// The AnnData layout, on top of a Store. Names are paths from the root, such as "obsm/factors".
#pragma once

#include <cjson/cJSON.h>

#include "core/sparse.h"
#include "io/hdf5/store.h"

// The root and its empty groups. store_finish ends the file.
void anndata_create(Store *store, Comm *comm, const Output *output, const char *kind);

// Says what a node is.
void anndata_mark(Store *store, const char *name, const char *type, const char *version);

// Each rank gives its rows. With STORED_BOOL every entry is true. A shelved matrix gives its own values, or
// for STORED_DOUBLE its times.
void anndata_write_sparse(Store *store, const char *name, const int64_t shape[2], const Sparse *matrix,
                          StoredType type, void *values);
void anndata_write_array(Store *store, const char *name, Slab slab);

// An empty matrix of doubles, for io/hdf5/spread.h to fill. `chunk` is as in store_growing.
void anndata_start_sparse(Store *store, const char *name, const int64_t shape[2], int64_t chunk);

// "obs" or "var", with at most one column.
typedef struct {
  const char *name;
  Slab slab;
} FrameColumn;
void anndata_write_frame(Store *store, const char *name, const Names *index, const FrameColumn *column);

// The numbers, texts and booleans among the object's members go to "uns".
void anndata_write_notes(Store *store, const cJSON *notes);
