// Turns co-occurrence counts into word vectors.
#pragma once

#include "io/checkpoint/checkpoint.h"
#include "io/vectors/word_vectors.h"
#include "text/vectors/counts.h"

enum { DIMENSION_LIMIT = 4096 };

typedef enum { METHOD_SVD, METHOD_GLOVE, METHOD_RANDOM_INDEXING } MethodName;
typedef enum { WEIGHTING_COUNTS, WEIGHTING_PPMI } Weighting;

typedef struct {
  int method;  // A MethodName.
  int dimensions;
  int iterations;  // GloVe's passes, or the SVD's power iterations.
  int nonzeros;
  int weighting;  // A Weighting.
  double x_max;
} EmbedSettings;

const EmbeddingKernels *embedding_kernels(const Device *device);

// Before the counting: fails if the method lacks a library.
Status embed_check(const EmbedSettings *settings);

// Fails, and says how much is needed, if the vectors cannot fit in the device or the host.
Status embed_check_room(const Job *job, const EmbedSettings *settings, int32_t words);

// What the method takes on one CPU core, for each pair.
double embed_core_seconds(const EmbedSettings *settings);

// Collective, and uses the counts up. Gives each rank a range of the vectors, and adds to the report's
// result. `kept` is what cooccur_count has left for the checkpoint, or all zeros.
Status embed(Job *job, Arena *arena, const EmbedSettings *settings, const Vocabulary *vocabulary,
             KeptTokens *kept, Counts *counts, Checkpoint *checkpoint, WordVectors *vectors);
