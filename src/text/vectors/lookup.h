// Finds the words that people type among those of a file of vectors.
#pragma once

#include "core/names.h"
#include "text/settings.h"

enum { UNKNOWN_WORD = -1 };

typedef struct {
  Names words;
  TextSettings forms;  // How the corpus was folded and stemmed.
  // After lookup_ignore_case: the words without their case, and for each the first that is the same then.
  Names folded;
  int32_t *firsts;
} Lookup;

Status lookup_ignore_case(Lookup *lookup, Arena *arena);

// The word that stands for all that the lookup takes for the same.
static inline int32_t lookup_first(const Lookup *lookup, int32_t word) {
  return lookup->firsts ? lookup->firsts[word] : word;
}

// Gives each query, which has to be UTF-8, its word's number or UNKNOWN_WORD. `forms` is what was looked for.
Status lookup_find(const Lookup *lookup, Arena *arena, const Names *queries, Names *forms, int32_t **numbers);
