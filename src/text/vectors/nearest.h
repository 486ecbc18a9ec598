// The words nearest to a word, or to the answer of an analogy, by cosine.
#pragma once

#include "core/search.h"
#include "io/vectors/word_vectors.h"
#include "text/vectors/lookup.h"

// Each query is `terms` words' numbers: one word, or A, B and C for B - A + C, all scaled to length 1.
typedef struct {
  const int32_t *words;
  int64_t count;
  int terms;
} Queries;

enum { ANALOGY_TERMS = 3 };

double nearest_core_seconds(const WordVectors *vectors, int64_t queries);

// Leaves `top` results for each query in `arena`, without the query's words and those that the lookup takes
// for the same. The rank has all the vectors.
Status nearest_words(Device *device, Arena *arena, const WordVectors *vectors, const Lookup *lookup,
                     Queries queries, int32_t top, Ranked **results);

// 0 if either vector is.
double cosine_of(const WordVectors *vectors, int32_t first, int32_t second);
