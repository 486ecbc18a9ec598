// Small files that say something about names. Both are collective, and give every rank the whole answer.
#pragma once

#include "io/datasets/triples.h"

typedef struct {
  int64_t found, unknown;  // How many of the list's distinct entries are among the names, and are not.
} ListTally;

// Sets listed[i] for each of `names` that starts a line of the file, or stands in the column that its header
// gives to the item.
Status list_read(Comm *comm, const char *path, const char *encoding, const Names *names, int64_t *listed,
                 ListTally *tally);

// A title for each of `names`, from a file's first two columns or those that its header names. Empty where
// the file has none; a file that has none at all is refused.
Status titles_read(Comm *comm, Arena *arena, const char *path, const char *encoding, const Names *names,
                   Names *titles);
