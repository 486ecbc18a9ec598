// Small files that say something about names. Both are collective, and give every rank the whole answer.
#pragma once

#include "io/triples.h"

// Sets listed[i] for each of `names` that starts a line of the file. Returns how many those are in `found`.
Status list_read(Comm *comm, const char *path, const char *encoding, const Names *names, int64_t *listed,
                 int64_t *found);

// A title for each of `names`, from a file's first two columns. Empty where the file has none.
Status titles_read(Comm *comm, Arena *arena, const char *path, const char *encoding, const Names *names,
                   Names *titles);
