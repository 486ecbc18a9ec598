// The AnnData layout, on top of a Store. Names are paths from the root, such as "obsm/factors".
#pragma once

#include <cjson/cJSON.h>

#include "core/sparse.h"
#include "io/hdf5/growing.h"

// The root and its empty groups. store_finish ends the file.
void anndata_create(Store *store, Comm *comm, const Output *output, const char *kind);

// Says what a node is.
void anndata_mark(Store *store, const char *name, const char *type, const char *version);

// The same for a group with the three arrays of a compressed matrix.
void anndata_mark_sparse(Store *store, const char *name, const int64_t shape[2]);

// Each rank gives its rows. With STORED_BOOL every entry is true. A shelved matrix gives its own values, or
// for STORED_DOUBLE its times.
void anndata_write_sparse(Store *store, const char *name, const int64_t shape[2], const Sparse *matrix,
                          StoredType type, void *values);
void anndata_write_array(Store *store, const char *name, Slab slab);

// An empty matrix of doubles, for io/hdf5/spread.h to fill. `chunk` is as in growing_create.
void anndata_start_sparse(Store *store, const char *name, const int64_t shape[2], int64_t chunk);

// "obs" or "var", with at most one column.
typedef struct {
  const char *name;
  Slab slab;
} FrameColumn;
void anndata_write_frame(Store *store, const char *name, const Names *index, const FrameColumn *column);

// A frame that grows: first with the names of its columns, then each column and the index by its path.
enum { USUAL_CHUNK = 1 << 13 };
void anndata_start_frame(Store *store, const char *name, const char *const *columns, int count);
void anndata_start_column(Store *store, const char *name, Growing rows, int64_t chunk);
// Makes the numbers from 1 the index of "obs".
void anndata_number_rows(Store *store, int64_t rows);

// The numbers, texts and booleans among the object's members go to "uns".
void anndata_write_notes(Store *store, const cJSON *notes);
