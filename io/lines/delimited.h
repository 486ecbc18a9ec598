// Parses delimited text into triples, on all ranks and threads.
#pragma once

#include "io/datasets/triples.h"

// Reads the files as one.
Status delimited_read(Comm *comm, Arena *arena, const char *const *paths, int path_count,
                      const TripleOptions *options, Triples *triples);
