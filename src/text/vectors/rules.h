// The arithmetic of word vectors that all back ends share.
#pragma once

#include <float.h>
#include <math.h>

#include "core/real.h"
#include "text/vectors/kernels.h"

PORTABLE float pair_weight(const WeightedPairs *pairs, Pair pair) {
  if (!pairs->row_scales) return pair.count;
  float ratio = pair.count * pairs->row_scales[pair.row] * pairs->column_scales[pair.column];
  return ratio > 1 ? logf(ratio) : 0;
}

// A permutation of the numbers below `count`, so that a shuffle moves nothing. The rounds permute the numbers
// of `bits` bits, and are repeated until they land below the count.
typedef struct {
  uint64_t key;
  uint32_t count, mask;
  int shift;
} Shuffle;

PORTABLE Shuffle shuffle_make(uint64_t key, uint32_t count) {
  int bits = 1;
  while ((uint64_t)1 << bits < count) bits++;
  Shuffle shuffle = {key, count, (uint32_t)(((uint64_t)1 << bits) - 1), (bits + 1) / 2};
  return shuffle;
}

PORTABLE uint32_t shuffled(const Shuffle *shuffle, uint32_t number) {
  do {
    for (int round = 0; round < 4; round++) {
      number = (number * (round % 2 ? 0x846ca68bU : 0x7feb352dU) + (uint32_t)(shuffle->key >> 11 * round)) &
               shuffle->mask;
      number ^= number >> shuffle->shift;
    }
  } while (number >= shuffle->count);
  return number;
}

// What GloVe keeps for a row besides its vector. AdaGrad has one sum of squares for the whole vector, which
// halves the memory that an update reads and writes.
typedef struct {
  float bias, squares, bias_squares, unused;
} RowExtras;

enum { EXTRA_FLOATS = sizeof(RowExtras) / sizeof(float) };

PORTABLE RowExtras *extras_of(const Vectors *vectors, int64_t row) {
  return (RowExtras *)(row_of(vectors, row + 1) - ROW_ALIGNMENT);
}

// word -= word_pull × context, and context -= context_pull × word.
typedef struct {
  float word_pull, context_pull, cost;
} GloveMove;

#ifdef __CUDA_ARCH__
PORTABLE float inverse_root(float value) { return rsqrtf(value); }
#else
PORTABLE float inverse_root(float value) { return 1 / sqrtf(value); }
#endif

// From the vectors' product and their squared lengths. Updates the extras.
//
// A gradient joins its sum before that divides it, so every step is bounded and nothing can overflow.
PORTABLE GloveMove glove_move(const GlovePass *pass, float count, float product, float word_length,
                              float context_length, RowExtras *word, RowExtras *context) {
  const float rate = 0.15F, bias_rate = 0.5F;
  float share = count < pass->x_max ? count / pass->x_max : 1, weight = sqrtf(share * sqrtf(share));
  float error = product + word->bias + context->bias - logf(count > FLT_MIN ? count : FLT_MIN);
  float gradient = weight * error, squared = gradient * gradient, mean = squared / (float)pass->dimensions;
  float word_rate = rate * inverse_root(1 + (word->squares += mean * context_length));
  float context_rate = rate * inverse_root(1 + (context->squares += mean * word_length));
  float word_bias_rate = bias_rate * inverse_root(1 + (word->bias_squares += squared));
  float context_bias_rate = bias_rate * inverse_root(1 + (context->bias_squares += squared));
  // No step removes more than the pair's whole error.
  float removed =
      weight * (word_rate * context_length + context_rate * word_length + word_bias_rate + context_bias_rate);
  float step = removed > 1 ? gradient / removed : gradient;
  word->bias -= word_bias_rate * step;
  context->bias -= context_bias_rate * step;
  GloveMove move = {word_rate * step, context_rate * step, 0.5F * gradient * error};
  return move;
}
