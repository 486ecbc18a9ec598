// Scores vectors on analogies and on people's ratings of similarity. Each function is for one rank alone.
#pragma once

#include "io/datasets/triples.h"
#include "text/vectors/nearest.h"

typedef struct {
  const char *name;
  int64_t questions, answered, correct;
} Section;

// A question is A, B, C and the answer. Each section has the next of them.
typedef struct {
  Names words;
  Section *sections;
  int64_t section_count;
} Questions;

enum { QUESTION_WORDS = ANALOGY_TERMS + 1 };

// `encoding` may be NULL.
Status questions_read(Arena *arena, const char *path, const char *encoding, Questions *questions);

// Counts the answered and the correct of each section. A question with an unknown word is not answered.
Status questions_answer(Device *device, const WordVectors *vectors, const Lookup *lookup,
                        Questions *questions);

// As in Mikolov and colleagues' file, where these sections' names start with "gram".
bool section_is_syntactic(const Section *section);

// Spearman's correlation of the ratings and the cosines, over the pairs whose words are known. NaN if either
// has no spread.
Status similarity_score(const WordVectors *vectors, const Lookup *lookup, const Triples *ratings,
                        int64_t *answered, double *spearman);
