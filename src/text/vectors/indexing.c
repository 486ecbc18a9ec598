// Random Indexing (Kanerva; Sahlgren): a word's vector is the weighted sum of its contexts' index vectors.
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "text/vectors/method.h"

// Each step but the first doubles the words that are done. By Zipf's law the steps take about as long.
enum { STEPS = 8 };

typedef struct {
  WeightedPairs pairs;
  IndexVectors indices;
} Indexing;

// Distinct positions that depend on nothing but the word and the seed. Stored vectors rely on this: text that
// is added to them later has to meet the same index vectors.
static void draw_positions(Span word, uint64_t seed, const EmbedSettings *settings, uint16_t *positions) {
  uint64_t key = XXH3_64bits_withSeed(word.bytes, word.length, seed), taken[DIMENSION_LIMIT / 64] = {0};
  for (int count = 0, draw = 0; count < settings->nonzeros; draw++) {
    uint64_t position = (random_bits(key, RANDOM_INDEX_VECTORS, 0, draw) >> 32) * settings->dimensions >> 32;
    if (taken[position / 64] >> position % 64 & 1) continue;
    taken[position / 64] |= (uint64_t)1 << position % 64;
    positions[count++] = (uint16_t)position;
  }
}

static Status start(Embedding *embedding) {
  const EmbedSettings *settings = embedding->settings;
  const Owners *owners = embedding->owners;
  const int64_t nonzeros = settings->nonzeros;
  Indexing *indexing = embedding->own = NEW(&embedding->memory, Indexing, 1);
  uint16_t *positions = NEW(&embedding->memory, uint16_t, owners->words * nonzeros);
  TRY(arena_status(&embedding->memory));
  embedding->steps = STEPS;
  embedding->step_unit = "parts";
  embedding->state_count = 1;
#pragma omp parallel for
  for (int32_t i = 0; i < owners->count; i++)
    draw_positions(name_span(embedding->words, owned_word(owners, i)), embedding->job->options.seed, settings,
                   positions + (owners->first + i) * nonzeros);
  TRY(comm_share(owners->comm, positions, owners->bounds, nonzeros * sizeof *positions));
  indexing->pairs.first_row = owners->first;
  indexing->indices.nonzeros = settings->nonzeros;
  indexing->indices.positions =
      device_view(&embedding->device_memory, positions, owners->words * nonzeros, sizeof *positions);
  if (settings->weighting == WEIGHTING_PPMI)
    TRY(embedding_weigh(embedding, &(Orientation *){NULL}, &indexing->pairs));
  // Most batches are needed once.
  embedding->loader.spare_bytes = 0;
  return embedding_allocate(embedding, owners->count, settings->dimensions, embedding->state);
}

static int32_t first_row_of(const Owners *owners, int step) {
  return owners->first + owned_before(owners, owners->comm->rank, step ? owners->words >> (STEPS - step) : 0);
}

static Status step(Embedding *embedding, int number) {
  Indexing *indexing = embedding->own;
  Stock *stock = &embedding->counts->rows.stock;
  int32_t begin = indexing->indices.begin_row = first_row_of(embedding->owners, number);
  int32_t end = indexing->indices.end_row = first_row_of(embedding->owners, number + 1);
  for (int64_t batch = 0; batch < stock->batch_count; batch++) {
    if (stock->batches[batch].highest_row < begin || stock->batches[batch].lowest_row >= end) continue;
    TRY(loader_fetch(&embedding->loader, stock, batch, &indexing->pairs.pairs));
    indexing->pairs.count = stock->batches[batch].count;
    embedding->kernels->add_indices(&embedding->job->device, &indexing->pairs, &indexing->indices,
                                    embedding->state);
  }
  return NULL;
}

static Status finish(Embedding *embedding, float *ordered) {
  return embedding_order(embedding, embedding->state, embedding->settings->dimensions, ordered);
}

const Method indexing_method = {start, step, finish};
