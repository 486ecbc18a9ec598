#pragma once

#include "io/hdf5/source.h"
#include "io/triples.h"

// Collective. X may be CSR, CSC, or dense with 0 or NaN for a missing value.
Status anndata_read_triples(Comm *comm, Arena *arena, const char *path, const TripleOptions *options,
                            Triples *triples);
