#pragma once

#include "io/datasets/triples.h"
#include "io/hdf5/source.h"

// Collective. X may be CSR, CSC, or dense with 0 or NaN for a missing value.
Status anndata_read_triples(Comm *comm, Arena *arena, const char *path, const TripleOptions *options,
                            Triples *triples);
