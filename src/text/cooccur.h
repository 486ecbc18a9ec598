// Counts how often words stand near each other, and hands the matrix over in the order of its rows.
#pragma once

#include "core/sparse.h"
#include "text/vocabulary.h"

// Rows are words and columns their contexts. `pattern` has no values of its own.
typedef struct {
  Sparse pattern;
  const double *weights;
} PairRows;

// Is called on all ranks together, at least once: rank 0 has the next rows, rank 1 those after them, and so
// on, and any may have none. The rows last until it returns. With one rank it runs on a second thread, while
// the next rows are counted.
typedef Status PairSink(void *context, const PairRows *rows);

typedef struct {
  int64_t pairs;
  double sum;
  int64_t unit;  // Weights were added up as whole multiples of 1 / unit.
  int64_t runs, spilled_bytes;
} PairTotals;

// Collective. Frees the tokens as soon as it is done with them. A run that resumes gives the sink the rows
// that follow those which it has saved; see TextSettings.
Status cooccur_count(Job *job, const TextSettings *settings, Window window, const Vocabulary *vocabulary,
                     KeptTokens *kept, PairSink *sink, void *context, PairTotals *totals);

// The part of a later CheckpointSaver, for a command whose sink saves nothing. With a checkpoint,
// cooccur_count leaves such a command its tokens. A run that resumes from there only sums the last batches
// and merges.
Status cooccur_save(KeptTokens *kept, const Vocabulary *vocabulary, Store *store, Arena *arena, cJSON *notes);
