// The one pass over a corpus's text: the device cuts it into tokens, and numbers and counts the words as
// they are spelled.
#pragma once

#include "io/spool.h"
#include "text/lexicon.h"
#include "text/settings.h"

// A rank's tokens, put aside for a second pass. The rounds are those of io/lines/corpus.h.
typedef struct {
  Spool spool;  // Of int32_t: a spelling's number, NO_WORD or DOCUMENT_END.
  int64_t rounds, *round_ends;
  int32_t *words;  // By spelling: the place in the vocabulary, or NO_WORD.
  Arena memory;
} KeptTokens;

void kept_tokens_free(KeptTokens *kept);
#define SCOPED_TOKENS __attribute__((cleanup(kept_tokens_free)))

// This rank's.
typedef struct {
  WordList spellings;
  int64_t too_long, invalid;
} Scanned;

// Collective. The arena is on the job's device, and `table` is an empty one in it. `kept` may be NULL; its
// `words` are left to the caller.
Status scan_corpus(Job *job, Arena *host, Arena *device, const CorpusFiles *files,
                   const TextSettings *settings, const Budget *budget, WordTable *table, Scanned *scanned,
                   KeptTokens *kept);
