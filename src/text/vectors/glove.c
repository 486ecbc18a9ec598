// GloVe (Pennington, Socher and Manning). Each rank keeps its words, and the contexts pass round the ring of
// ranks, so no two ranks ever touch the same row.
#include "text/vectors/method.h"
#include "text/vectors/rules.h"

enum { WORDS, CONTEXTS };
// Workers that hold the same row at once lose each other's updates, so there are far fewer than rows.
enum { ROWS_PER_WORKER = 8 };

typedef struct {
  GlovePass pass;
  int64_t groups;
} Descent;

static Status start(Embedding *embedding) {
  Descent *descent = embedding->own = NEW(&embedding->memory, Descent, 1);
  TRY(arena_status(&embedding->memory));
  const Owners *owners = embedding->owners;
  const int dimensions = embedding->settings->dimensions;
  const int width = (int)round_up(dimensions, ROW_ALIGNMENT) + EXTRA_FLOATS;
  GlovePass *pass = &descent->pass;
  *pass = (GlovePass){.first_row = owners->first,
                      .dimensions = dimensions,
                      .most_workers = 1 + owners->count / ROWS_PER_WORKER,
                      .x_max = (float)embedding->settings->x_max,
                      .cost = NEW(&embedding->device_memory, double, 1)};
  TRY(embedding_allocate(embedding, owners->count, width, &pass->words));
  TRY(embedding_allocate(embedding, owners->words, width, &pass->contexts));
  embedding->steps = embedding->settings->iterations;
  embedding->step_unit = "iterations";
  embedding->state_count = 2;
  embedding->state[WORDS] = pass->words;
  embedding->state[CONTEXTS] = embedding_own_rows(embedding, &pass->contexts);
  float size = 0.5F / (float)dimensions;
  TRY(embedding_randomize(embedding, &embedding->state[WORDS], dimensions, size, RANDOM_WORD_VECTORS));
  TRY(embedding_randomize(embedding, &embedding->state[CONTEXTS], dimensions, size, RANDOM_CONTEXT_VECTORS));
  TRY(counts_scatter(embedding->counts, embedding->job->options.seed, &embedding->stock, &descent->groups));
  // Batches that stay on a GPU go there now, so that the first iteration takes as long as the others.
  for (int64_t batch = 0; batch < embedding->stock.batch_count && embedding->loader.spare_bytes > 0;
       batch++) {
    TRY(loader_fetch(&embedding->loader, &embedding->stock, batch, &pass->pairs));
    if (!embedding->stock.batches[batch].resident) break;
  }
  return NULL;
}

static Status step(Embedding *embedding, int iteration) {
  Descent *descent = embedding->own;
  GlovePass *pass = &descent->pass;
  Job *job = embedding->job;
  double cost = 0;
  device_upload(&job->device, pass->cost, 0, &cost, sizeof cost);
  for (int turn = 0; turn < job->comm.size; turn++) {
    int part = (job->comm.rank + turn) % job->comm.size;
    for (int64_t batch = part * descent->groups; batch < (part + 1) * descent->groups; batch++) {
      TRY(loader_fetch(&embedding->loader, &embedding->stock, batch, &pass->pairs));
      pass->count = (uint32_t)embedding->stock.batches[batch].count;
      pass->key = random_bits(job->options.seed, RANDOM_SHUFFLE, iteration, (uint32_t)batch);
      embedding->kernels->glove(&job->device, pass);
    }
    TRY(link_rotate(&job->link, pass->contexts.values, embedding->owners->bounds,
                    pass->contexts.stride * sizeof(float), part));
  }
  // Every rank's contexts are back with it.
  TRY(device_download(&job->device, &cost, pass->cost, 0, sizeof cost));
  TRY(comm_reduce_doubles(&job->comm, &cost, 1, COMM_SUM));
  embedding->cost = cost / (double)embedding->counts->pairs;
  return NULL;
}

// A word's vector is the sum of its two.
static Status finish(Embedding *embedding, float *ordered) {
  SCOPED Arena scratch = {0};
  const int width = embedding->settings->dimensions;
  int64_t count = (int64_t)embedding_ordered_rows(embedding) * width;
  float *contexts = NEW(&scratch, float, count);
  TRY(arena_status(&scratch));
  TRY(embedding_order(embedding, &embedding->state[WORDS], width, ordered));
  TRY(embedding_order(embedding, &embedding->state[CONTEXTS], width, contexts));
#pragma omp parallel for
  for (int64_t i = 0; i < count; i++) ordered[i] += contexts[i];
  return NULL;
}

const Method glove_method = {start, step, finish};
