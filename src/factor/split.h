// Cuts ratings into a training part and a held-out part. The cut depends on the seed and the pairs, never
// on their order in the file or on the ranks. All is collective.
#pragma once

#include "comm/job.h"
#include "io/dataset.h"

typedef enum { SPLIT_RANDOM, SPLIT_USER, SPLIT_TIME } SplitKind;

// A mark is 1 for each rating of this rank's that is held out, and otherwise 0.
Status split_mark_share(Job *job, Arena *arena, const Dataset *ratings, SplitKind kind, double share,
                        uint8_t **marks);
Status split_mark_pairs(Job *job, Arena *arena, const Dataset *ratings, const Dataset *pairs,
                        uint8_t **marks);
Status split_mark_fold(Job *job, Arena *arena, const Dataset *ratings, int folds, int fold, uint8_t **marks);

// Both parts keep the labels of the whole. Refuses a cut that leaves either empty.
Status split_apply(Job *job, Arena *arena, const Dataset *ratings, const uint8_t *marks, Dataset *training,
                   Dataset *held_out);
