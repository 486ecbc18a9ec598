// GloVe's updates. The rows of a shuffled pair are anywhere in memory, so they are asked for well ahead.
#include "core/cpu/vector.h"
#include "text/vectors/builds.h"
#include "text/vectors/rules.h"

enum { BLOCK_PAIRS = 512, AHEAD = 4, PAIRS_PER_WORKER = 2048 };

// Other cores hold the frequent rows, and a plain prefetch would leave them their copies until the first
// store.
INLINE void prefetch_to_write(const float *row, int length) {
  for (int k = 0; k < length; k += 64 / sizeof *row) {
#ifdef __AVX2__
    __asm__("prefetchw %0" : : "m"(row[k]));
#else
    __builtin_prefetch(row + k, 1);
#endif
  }
}

INLINE float update(const GlovePass *pass, Pair pair) {
  const int length = pass->words.stride - ROW_ALIGNMENT;
  float *word = row_of(&pass->words, pair.row), *context = row_of(&pass->contexts, pair.column);
  Vector products = {0}, word_squares = {0}, context_squares = {0};
  for (int k = 0; k < length; k += LANES) {
    Vector a = *vectors_at(word + k), b = *vectors_at(context + k);
    products += a * b;
    word_squares += a * a;
    context_squares += b * b;
  }
  GloveMove move = glove_move(pass, pair.count, vector_sum(products), vector_sum(word_squares),
                              vector_sum(context_squares), extras_of(&pass->words, pair.row),
                              extras_of(&pass->contexts, pair.column));
  for (int k = 0; k < length; k += LANES) {
    Vector a = *vectors_at(word + k), b = *vectors_at(context + k);
    *vectors_at(word + k) = a - move.word_pull * b;
    *vectors_at(context + k) = b - move.context_pull * a;
  }
  return move.cost;
}

static double update_block(const GlovePass *shared, const Shuffle *shuffle, int64_t first) {
  const GlovePass pass = *shared;
  const int count = (int)smaller(BLOCK_PAIRS, pass.count - first);
  uint32_t places[BLOCK_PAIRS];
  Pair block[BLOCK_PAIRS];
  for (int i = 0; i < count; i++) places[i] = shuffled(shuffle, (uint32_t)(first + i));
  for (int i = 0; i < count; i++) {
    block[i] = pass.pairs[places[i]];
    block[i].row -= pass.first_row;
  }
  double cost = 0;
  for (int i = -AHEAD; i < count; i++) {
    if (i + AHEAD < count) {
      prefetch_to_write(row_of(&pass.words, block[i + AHEAD].row), pass.words.stride);
      prefetch_to_write(row_of(&pass.contexts, block[i + AHEAD].column), pass.contexts.stride);
    }
    if (i >= 0) cost += update(&pass, block[i]);
  }
  return cost;
}

void VARIANT(glove_pass)(Device *device, const GlovePass *pass) {
  const Shuffle shuffle = shuffle_make(pass->key, pass->count);
  // With fewer threads than usual OpenMP would end the others, and start them again later.
  const int workers =
      (int)smaller(smaller(device->units, pass->most_workers), 1 + pass->count / PAIRS_PER_WORKER);
  double cost = 0;
  _Atomic int64_t next = 0;
#pragma omp parallel for reduction(+ : cost) if (workers > 1)
  for (int worker = 0; worker < workers; worker++)
    for (int64_t first = 0; (first = (next += BLOCK_PAIRS) - BLOCK_PAIRS) < pass->count;)
      cost += update_block(pass, &shuffle, first);
  *pass->cost += cost;
}
