// Counter-based random numbers: each is a function of the seed, its purpose and a global index, so
// that neither threads nor ranks change it.
#pragma once

#include <Random123/philox.h>

#include "core/basics.h"

typedef enum {
  RANDOM_USER_FACTORS,
  RANDOM_ITEM_FACTORS,
  RANDOM_SPLIT,
  RANDOM_ORDER,
  RANDOM_CHIPS,
  RANDOM_TRIALS,
  RANDOM_WORD_VECTORS,
  RANDOM_CONTEXT_VECTORS,
  RANDOM_SHUFFLE,
  RANDOM_INDEX_VECTORS
} RandomPurpose;

static inline uint64_t random_bits(uint64_t seed, RandomPurpose purpose, uint32_t major, uint32_t minor) {
  philox2x64_ctr_t counter = {{(uint64_t)major << 32 | minor, purpose}};
  return philox2x64_R(7, counter, (philox2x64_key_t){{seed}}).v[0];
}

// In [0, 1).
static inline double random_uniform(uint64_t seed, RandomPurpose purpose, uint32_t major, uint32_t minor) {
  return (double)(random_bits(seed, purpose, major, minor) >> 11) * 0x1p-53;
}
