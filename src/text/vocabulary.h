// Counts the words of a corpus.
#pragma once

#include "core/names.h"
#include "text/scan.h"

// The same on every rank.
typedef struct {
  Names words;
  int64_t *counts;
  int64_t tokens;  // Of the whole corpus, in the vocabulary or not.
  int64_t too_long, invalid;
} Vocabulary;

// Collective; the job has its device. `kept`, unless NULL, receives what text/cooccur.h needs.
Status vocabulary_count(Job *job, Arena *arena, const CorpusFiles *files, const TextSettings *settings,
                        Vocabulary *vocabulary, KeptTokens *kept);

// The part of a CheckpointSaver. vocabulary_count finds it there, and does not read the corpus.
Status vocabulary_save(const Vocabulary *vocabulary, Store *store, Arena *arena);
