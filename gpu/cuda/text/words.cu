// Cuts text into tokens, and numbers and counts the words.
#include <thrust/iterator/counting_iterator.h>

#include <cub/device/device_select.cuh>

#include "text/algorithms.cuh"
#include "text/builds.h"

namespace {

struct StartsToken {
  const uint8_t *kinds, *text;
  __device__ bool operator()(int32_t at) const { return starts_token(kinds, text + at); }
};

// A thread to a token, which turns from its position into its number.
__global__ void number_tokens(Cut cut) {
  WordSupply supply = {1};
  int64_t count = cut.tally->tokens;
  for (int64_t i = thread_number(); i < count; i += thread_count()) {
    const uint8_t *at = cut.text + cut.tokens[i];
    Token token = token_at(cut.kinds, at);
    if (token.kind == KIND_TOO_LONG) shared_add(&cut.tally->too_long, 1);
    if (token.kind == KIND_INVALID) {
      shared_add(&cut.tally->invalid, 1);
      atomicMax((unsigned long long *)&cut.tally->first_invalid, cut.text + cut.bytes - at);
    }
    cut.tokens[i] = is_word(token)             ? word_number(&cut.table, &supply, at, token.length,
                                                             table_hash(&cut.table, at, token.length))
                    : token.kind == KIND_BREAK ? DOCUMENT_END
                                               : NO_WORD;
  }
}

// The first word to reach a place in shared memory keeps it. Those are mostly the hot ones.
__global__ void count_tokens(uint64_t *counts, const int32_t *tokens, int64_t count) {
  constexpr int PLACES = 4096;
  __shared__ int32_t owners[PLACES], tallies[PLACES];
  for (int place = threadIdx.x; place < PLACES; place += blockDim.x) {
    owners[place] = NO_WORD;
    tallies[place] = 0;
  }
  __syncthreads();
  for (int64_t i = thread_number(); i < count; i += thread_count()) {
    int32_t word = tokens[i];
    if (word < 0) continue;
    int32_t owner = atomicCAS(&owners[word % PLACES], NO_WORD, word);
    if (owner == NO_WORD || owner == word)
      atomicAdd(&tallies[word % PLACES], 1);
    else
      shared_add(&counts[word], 1);
  }
  __syncthreads();
  for (int place = threadIdx.x; place < PLACES; place += blockDim.x)
    if (tallies[place]) shared_add(&counts[owners[place]], tallies[place]);
}

__global__ void move_slots(WordTable table, const WordSlot *old, int64_t count) {
  if (thread_number() < count) slot_move(&table, old[thread_number()]);
}

}  // namespace

void VARIANT(cut_text)(Device *device, const Cut *cut) {
  cuda_zero(device, cut->tally, sizeof *cut->tally);
  run_in_workspace(device, [&](void *scratch, size_t &bytes) {
    return cub::DeviceSelect::If(scratch, bytes, thrust::counting_iterator<int32_t>(0), cut->tokens,
                                 &cut->tally->tokens, cut->bytes, StartsToken{cut->kinds, cut->text},
                                 stream_of(device));
  });
  // Threads that meet a new word at the same moment each spend a number on it, so a short text gets few.
  launch(device, number_tokens, strided(device, divide_up(cut->bytes, 64)), *cut);
}

void VARIANT(count_words)(Device *device, const WordTable *table, const int32_t *tokens, int64_t count) {
  launch(device, count_tokens, {smaller(divide_up(count, 4096), device->units), 1024}, table->counts, tokens,
         count);
}

void VARIANT(rehash_words)(Device *device, const WordTable *table, const WordSlot *old, int64_t old_count) {
  launch(device, move_slots, per_thread(old_count), *table, old, old_count);
}
