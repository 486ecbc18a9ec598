// What a user can choose about counting, and how the memory is shared out.
#pragma once

#include "io/checkpoint/checkpoint.h"
#include "io/lines/feed.h"

typedef enum { TOKENS_WORDS, TOKENS_SPACES } TokenRule;

typedef struct {
  CorpusFormat format;
  int rule;  // A TokenRule.
  bool keep_case;
  const char *stop_words, *stem;  // Either may be NULL.
  int64_t min_count, max_words;   // The latter is negative for no limit.
  const char *vocabulary;         // NULL, or a file of the words to keep, in their order.
  Encoding words_encoding;        // Of the stop words and the vocabulary.
  int64_t memory;                 // Of a rank; negative for half of its share of the machine.
  const char *scratch;
  // For a run that keeps its tokens: NULL, or an open checkpoint in which counting saves its state.
  Checkpoint *checkpoint;
  // Saves what the sink of text/cooccur.h has got, given its context. Without it no save comes after the
  // first rows, so a resumed run gives the sink all of them.
  CheckpointSaver *save_sink;
} TextSettings;

typedef enum { CONTEXT_SYMMETRIC, CONTEXT_LEFT, CONTEXT_RIGHT } Context;
typedef enum { WEIGHT_HARMONIC, WEIGHT_FLAT } Weight;

typedef struct {
  int width;
  int context, weight;  // A Context and a Weight.
} Window;

typedef struct {
  int64_t memory;        // What the rest are shares of.
  int64_t text_bytes;    // Of a batch of text.
  int64_t table_words;   // The most that the table starts with.
  int64_t token_bytes;   // Of the corpus's tokens that stay in memory.
  int64_t batch_tokens;  // That are counted into one run.
  int64_t piece_entries;
  int64_t accumulator_bytes;
  int64_t run_bytes;  // Of runs that stay in memory.
} Budget;

// Collective, and the same on all ranks. The job has its device.
Status budget_make(Job *job, const TextSettings *settings, Budget *budget);
