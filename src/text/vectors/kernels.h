// The kernels that turn counts into word vectors. Pointers are device buffers, and reals are floats.
#pragma once

#include "core/backend.h"
#include "core/matrix.h"

typedef struct {
  int32_t row, column;
  float count;
} Pair;

// Entries of a sparse matrix, with rising rows. Row `first_row` is the first of a result.
// With scales, an entry's weight is its positive PMI; without, its count.
typedef struct {
  const Pair *pairs;
  int64_t count;
  int32_t first_row;
  const float *row_scales, *column_scales;
} WeightedPairs;

// A column's index vector is +1 at its even-numbered positions, and -1 at the others.
typedef struct {
  const uint16_t *positions;  // `nonzeros` for each column.
  int nonzeros;
  int32_t begin_row, end_row;  // The other rows' pairs are passed over.
} IndexVectors;

// One visit to each of some pairs, in the order that `key` gives, by workers that take no locks.
// A row of `words` or `contexts` has a RowExtras in its last ROW_ALIGNMENT places.
typedef struct {
  const Pair *pairs;
  uint32_t count;
  uint64_t key;
  int32_t first_row;  // Of `words`. `contexts` starts at column 0.
  Vectors words, contexts;
  int dimensions;
  int most_workers;
  float x_max;
  double *cost;  // Is added to.
} GlovePass;

typedef struct {
  void (*clear)(Device *device, const Vectors *vectors);
  // result += pairs × dense
  void (*multiply)(Device *device, const WeightedPairs *pairs, const Vectors *dense, const Vectors *result);
  // result += pairs × index vectors
  void (*add_indices)(Device *device, const WeightedPairs *pairs, const IndexVectors *indices,
                      const Vectors *result);
  // Sets at least the upper triangle of `products`, stride × stride, to the products of the columns.
  void (*gram)(Device *device, const Vectors *vectors, double *products);
  // result = vectors × matrix, which has a row of the result's stride for each of the vectors' columns.
  void (*transform)(Device *device, const Vectors *vectors, const float *matrix, const Vectors *result);
  void (*glove)(Device *device, const GlovePass *pass);
} EmbeddingKernels;

PORTABLE float *row_of(const Vectors *vectors, int64_t row) {
  return (float *)vectors->values + row * vectors->stride;
}
