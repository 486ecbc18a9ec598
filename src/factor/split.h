// Cuts ratings into a training part and a held-out part. The cut depends on the seed and the pairs, never
// on their order in the file or on the ranks. All is collective.
//
// Both parts keep the labels of the whole. A cut that leaves either empty is refused.
#pragma once

#include "comm/job.h"
#include "io/datasets/dataset.h"

typedef enum { SPLIT_RANDOM, SPLIT_USER, SPLIT_TIME } SplitKind;

typedef struct {
  Dataset training, held_out;
} Parts;

Status split_share(Job *job, Arena *arena, const Dataset *ratings, SplitKind kind, double share,
                   Parts *parts);
Status split_pairs(Job *job, Arena *arena, const Dataset *ratings, const Dataset *pairs, Parts *parts);
Status split_fold(Job *job, Arena *arena, const Dataset *ratings, int folds, int fold, Parts *parts);
