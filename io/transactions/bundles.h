// A numbered list of arrays of words, which threads write and read side by side. What exceeds its memory goes
// to scratch files.
#pragma once

#include "io/depot/spool.h"

// Working memory of one rank, and the folder for what exceeds it.
typedef struct {
  int64_t bytes;  // 0 for no limit.
  const char *scratch;
} Allowance;

typedef struct {
  int spool;
  int32_t rows;  // Its writer's own figure.
  int64_t offset, length;
} Bundle;

typedef struct {
  Bundle *at;
  int64_t count, capacity;
  int64_t first_new;  // Of those that the last bundles_extend added.
  Spool *spools;      // One for each thread, so that none waits.
  int spool_count;
  Arena memory;
} Bundles;

// They keep a quarter of the allowance in memory.
Status bundles_open(Bundles *bundles, Allowance allowance);
void bundles_close(Bundles *bundles);
#define SCOPED_BUNDLES __attribute__((cleanup(bundles_close)))

Status bundles_extend(Bundles *bundles, int64_t count);
// On any thread: fills the new bundle in place `place` among those added last.
Status bundles_put(Bundles *bundles, int64_t place, const int32_t *words, int64_t length, int32_t rows);

// Of them all.
int64_t bundles_words(const Bundles *bundles);
// Where the bundles from `first` on end that have at most so many words, or after the first if that has more.
int64_t bundles_span(const Bundles *bundles, int64_t first, int64_t words);

typedef Status BundleVisitor(void *context, int64_t index, const int32_t *words, int64_t length);

typedef struct {
  BundleVisitor *visit;
  void *context;
  int threads;  // At most so many; 0 for all.
} Tour;

// Changes a copy of a bundle before it is visited, and returns its new length.
typedef struct {
  int64_t (*decode)(const void *context, int32_t *words, int64_t length);
  const void *context;
} Decoder;

// Visits bundles `first` to `end`, in any order. `decoder` may be NULL.
Status bundles_visit(const Bundles *bundles, int64_t first, int64_t end, const Decoder *decoder, Tour tour);
