// What a method of embedding is, and what the methods share.
#pragma once

#include "core/random.h"
#include "text/vectors/embed.h"

enum { STATE_LIMIT = 2 };

typedef struct {
  Job *job;
  const EmbedSettings *settings;
  const Names *words;
  Counts *counts;
  const Owners *owners;
  const EmbeddingKernels *kernels;
  const Vocabulary *vocabulary;
  KeptTokens *kept;
  Loader loader;
  // A method's start sets these. Between steps, all its progress is in this rank's rows of `state`.
  int steps, done;
  const char *step_unit;
  Vectors state[STATE_LIMIT];
  int state_count;
  double cost;
  void *own;
  Stock stock;  // For the method's use.
  Arena memory, device_memory;
} Embedding;

// All are collective.
typedef struct {
  Status (*start)(Embedding *embedding);
  Status (*step)(Embedding *embedding, int step);
  Status (*finish)(Embedding *embedding, float *ordered);  // As in text/vectors/owners.h.
} Method;

extern const Method svd_method, glove_method, indexing_method;

// Zeros on the device.
Status embedding_allocate(Embedding *embedding, int32_t count, int width, Vectors *vectors);

// This rank's rows of a matrix that has a row for every word.
Vectors embedding_own_rows(const Embedding *embedding, const Vectors *all);

// Fills the first `width` columns of this rank's rows with numbers between -size and size, which depend on
// the word and not on its owner.
Status embedding_randomize(Embedding *embedding, const Vectors *own, int width, float size,
                           RandomPurpose purpose);

// How many rows this rank has in the words' order.
static inline int32_t embedding_ordered_rows(const Embedding *embedding) {
  const Owners *owners = embedding->owners;
  return ordered_start(owners, owners->comm->rank + 1) - ordered_start(owners, owners->comm->rank);
}

// Collective: the first `width` columns of all ranks' rows, in the words' order.
Status embedding_order(Embedding *embedding, const Vectors *own, int width, float *ordered);

// Sets the scales that make the counts' weights positive PMI. `columns` is as in counts_transpose.
Status embedding_weigh(Embedding *embedding, Orientation **columns, WeightedPairs *pairs);
