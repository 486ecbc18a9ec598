// Reads the AnnData layout, whoever wrote it.
#pragma once

#include "io/hdf5/source.h"
#include "io/triples.h"

// The index of "obs" or "var". Refuses names that repeat.
Status anndata_read_names(const Source *source, Arena *arena, const char *frame, Names *names);

// Bounds that give each of `parts` about as many entries of a compressed matrix with `rows` rows.
Status anndata_balance(const Source *source, Arena *arena, const char *name, int64_t rows, int parts,
                       int64_t **bounds);

// Rows `first` to `end` of a compressed matrix, without values. `place` locates them in its data.
Status anndata_read_pattern(const Source *source, Arena *arena, const char *name, const int64_t shape[2],
                            int64_t first, int64_t end, Sparse *matrix, Slab *place);

// Collective. X may be CSR, CSC, or dense with 0 or NaN for a missing value.
Status anndata_read_triples(Comm *comm, Arena *arena, const char *path, const TripleOptions *options,
                            Triples *triples);
