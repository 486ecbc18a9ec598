// AnnData whose rows are numbered, and need not be known in advance. Rank 0 appends to arrays that grow.
#pragma once

#include "io/hdf5/anndata_write.h"
#include "io/hdf5/source.h"

typedef struct {
  const char *name;
  StoredType type;
} GrowingColumn;

// An empty "obs" with these columns, which are then "obs/NAME".
void growing_frame(Store *store, const GrowingColumn *columns, int count);
// An empty "X" of trues, with the arrays "X/indices" and "X/indptr". The second has its first 0.
void growing_matrix(Store *store);

void growing_append(Store *store, const char *name, StoredType type, void *values, int64_t count);

// These end the frame and the matrix.
void growing_number_rows(Store *store, int64_t rows);
void growing_end_matrix(Store *store, const int64_t shape[2], int64_t entries);

// For reading: how many rows X has, and whether they have numbers for names.
Status growing_rows(const Source *source, int64_t *rows);
bool growing_is_numbered(const Source *source);

// Reads the rows of X from `first` on, but not up to `end` if they have more than about `most` entries. At
// least one row comes. Their indices are below `columns`, in the order stored.
Status growing_read(const Source *source, Arena *arena, int32_t columns, int64_t first, int64_t end,
                    int64_t most, Sparse *matrix);
