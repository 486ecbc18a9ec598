// What the two parts of `text embed` share.
#pragma once

#include "cli/text.h"
#include "text/vectors/embed.h"

typedef struct {
  TextArguments text;
  EmbedSettings settings;
  const char *init;
} EmbedArguments;

typedef struct {
  Call *call;
  EmbedArguments *arguments;
  cJSON *notes, *earlier_notes, *defaults;
  WordVectors earlier;
  Vocabulary vocabulary;
  KeptTokens kept;
  Counts counts;
} EmbedRun;

// Fills the vocabulary and the counts, from a corpus or from stored counts. Refuses options that those, or
// the earlier vectors, were not made with.
Status embed_load_counts(EmbedRun *run);
