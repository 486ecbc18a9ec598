// Reads the AnnData layout, whoever wrote it.
#pragma once

#include "comm/comm.h"
#include "core/sparse.h"
#include "io/hdf5/source.h"

// The index of "obs" or "var". Refuses names that repeat.
Status anndata_read_names(const Source *source, Arena *arena, const char *frame, Names *names);

// Bounds that give each of `parts` about as many entries of a compressed matrix with `rows` rows.
Status anndata_balance(const Source *source, Arena *arena, const char *name, int64_t rows, int parts,
                       int64_t **bounds);

// A compressed matrix's offsets; and by those, its rows `first` to `end` without values. `place` locates them
// in its data.
Status anndata_read_offsets(const Source *source, Arena *arena, const char *name, int64_t rows,
                            int64_t **offsets);
Status anndata_read_rows(const Source *source, Arena *arena, const char *name, const int64_t shape[2],
                         const int64_t *offsets, int64_t first, int64_t end, Sparse *matrix, Slab *place);

// As source_read, for an array of a group.
Status anndata_read_member(const Source *source, Arena *arena, const char *group, const char *member,
                           Slab *slab);

// For a matrix too long to hold its offsets: how many rows X has, and whether they have numbers for names.
Status anndata_count_rows(const Source *source, int64_t *rows);
bool anndata_is_numbered(const Source *source);

// Reads the rows of X from `first` on, but not up to `end` if they have more than about `most` entries. At
// least one row comes. Their indices are below `columns`, in the order stored.
Status anndata_read_some_rows(const Source *source, Arena *arena, int32_t columns, int64_t first, int64_t end,
                              int64_t most, Sparse *matrix);
