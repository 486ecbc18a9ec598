// The one pass over a corpus's text: the device cuts it into tokens, and numbers and counts the words as
// they are spelled.
#pragma once

#include "text/kept.h"
#include "text/settings.h"

// This rank's, in this run.
typedef struct {
  WordList spellings;
  int64_t too_long, invalid;
} Scanned;

// Collective. The arena is on the job's device, and `table` is an empty one in it. `kept` is open or NULL.
// With a checkpoint, reads what earlier runs have left.
Status scan_corpus(Job *job, Arena *host, Arena *device, const CorpusFiles *files,
                   const TextSettings *settings, const Budget *budget, WordTable *table, Scanned *scanned,
                   KeptTokens *kept);
