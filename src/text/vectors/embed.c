#include "text/vectors/embed.h"

#include <math.h>
#include <stdio.h>

#include "core/cpu/backend.h"
#include "text/vectors/eigen.h"
#include "text/vectors/method.h"

static const Method *const METHODS[] = {
    [METHOD_SVD] = &svd_method, [METHOD_GLOVE] = &glove_method, [METHOD_RANDOM_INDEXING] = &indexing_method};

KERNEL_TABLE(EmbeddingKernels, embedding_kernels_single)

const EmbeddingKernels *embedding_kernels(const Device *device) {
  return embedding_kernels_single_on(device);
}

Status embed_check(const EmbedSettings *settings) {
  return settings->method == METHOD_SVD ? eigen_check() : NULL;
}

static double vector_bytes(const EmbedSettings *settings, int32_t words) {
  return (double)words * settings->dimensions * sizeof(float);
}

// The least that a rank's device holds.
static double working_bytes(const Job *job, const EmbedSettings *settings, int32_t words) {
  double all = vector_bytes(settings, words);
  return all / job->comm.size + (settings->method == METHOD_RANDOM_INDEXING ? 0 : all);
}

Status embed_check_room(const Job *job, const EmbedSettings *settings, int32_t words) {
  double own = vector_bytes(settings, words) / job->comm.size, working = working_bytes(job, settings, words);
  bool is_gpu = device_is_gpu(&job->device);
  bool lacks_gpu = is_gpu && !job_may_leave_gpu(job) && working > (double)job_device_bytes(job);
  double needed = lacks_gpu ? working : own + (is_gpu ? own : working);
  double room = (double)(lacks_gpu ? job_device_bytes(job) : job_host_bytes(job));
  if (needed <= room) return NULL;
  return FAIL("%d words of %d dimensions need %.1f GB of %s memory or more, and a rank has %.1f GB", words,
              settings->dimensions, needed / 1e9, lacks_gpu ? "device" : "host", room / 1e9);
}

double embed_core_seconds(const EmbedSettings *settings) {
  const double product = 0.3e-9, update = 1.5e-9, nonzero = 1e-9;
  return settings->method == METHOD_SVD     ? product * settings->dimensions * (2 * settings->iterations + 2)
         : settings->method == METHOD_GLOVE ? update * settings->dimensions * settings->iterations
                                            : nonzero * settings->nonzeros;
}

static void embedding_close(Embedding *embedding) {
  loader_close(&embedding->loader);
  stock_clear(&embedding->stock);
  arena_free(&embedding->device_memory);
  arena_free(&embedding->memory);
}

// A GPU keeps batches in a quarter of the rank's memory, which is at most its share of the GPU's.
static Status start(Embedding *embedding, const Method *method) {
  Device *device = &embedding->job->device;
  embedding->loader =
      (Loader){.device_memory.device = device,
               .spare_bytes = device_is_gpu(device) ? embedding->counts->memory_bytes / 4 : 0};
  TRY(method->start(embedding));
  return device_finish(device);
}

static const char *state_name(int part) { return part ? "contexts" : "words"; }

// A part of the state as a checkpoint has it: in the words' order, which any number of ranks can share out.
static Slab slab_of(const Embedding *embedding, const Vectors *state) {
  const Owners *owners = embedding->owners;
  return (Slab){STORED_FLOAT,
                owners->words,
                state->width,
                ordered_start(owners, owners->comm->rank),
                embedding_ordered_rows(embedding),
                NULL};
}

static Status save(void *context, Store *store, Arena *arena, cJSON *notes) {
  Embedding *embedding = context;
  json_set_number(notes, "steps", embedding->done);
  for (int i = 0; i < embedding->state_count; i++) {
    const Vectors *state = &embedding->state[i];
    Slab slab = slab_of(embedding, state);
    slab.values = NEW(arena, float, slab.count *slab.width);
    TRY(arena_status(arena));
    TRY(embedding_order(embedding, state, state->width, slab.values));
    store_array(store, state_name(i), slab);
  }
  KeptTokens *kept = embedding->kept;
  return kept->backlog ? cooccur_save(kept, embedding->vocabulary, store, arena, notes) : NULL;
}

static Status recall(Embedding *embedding, const Checkpoint *checkpoint) {
  double done = json_number(checkpoint->notes, "steps");
  if (!(done >= 1 && done < embedding->steps))
    return source_damaged(&checkpoint->source, "notes", "lacks the steps that were done");
  embedding->done = (int)done;
  for (int i = 0; i < embedding->state_count; i++) {
    SCOPED Arena scratch = {0};
    const Vectors *state = &embedding->state[i];
    Slab slab = slab_of(embedding, state);
    int64_t floats = (int64_t)state->count * state->stride;
    float *owned = NEW(&scratch, float, floats);
    TRY(source_read(&checkpoint->source, &scratch, state_name(i), &slab));
    TRY(owners_from_ordered(embedding->owners,
                            &(TwoOrders){owned, slab.values, state->width, state->stride}));
    device_upload(&embedding->job->device, state->values, 0, owned, floats * sizeof(float));
  }
  return NULL;
}

static Status iterate(Embedding *embedding, const Method *method, Checkpoint *checkpoint) {
  Job *job = embedding->job;
  SCOPED_PROGRESS Progress progress = job_progress(job, "embed", embedding->step_unit, embedding->steps);
  const int first = embedding->done;
  double seconds = 0;
  checkpoint_start_steps(checkpoint);
  for (; embedding->done < embedding->steps; embedding->done++) {
    char detail[64] = "";
    if (embedding->done > first) TRY(checkpoint_step(checkpoint, save, embedding));
    double started = clock_seconds();
    TRY(method->step(embedding, embedding->done));
    TRY(device_finish(&job->device));
    seconds += clock_seconds() - started;
    if (method == &glove_method) snprintf(detail, sizeof detail, "cost %.6f", embedding->cost);
    progress_update(&progress, embedding->done + 1, detail);
  }
  if (method != &glove_method) return NULL;
  json_set_number(job->report.result, "seconds_per_iteration", seconds / (embedding->steps - first));
  json_set_number(job->report.result, "cost", embedding->cost);
  return NULL;
}

static Status check_finite(const WordVectors *vectors) {
  int wrong = 0;
#pragma omp parallel for reduction(| : wrong)
  for (int64_t i = 0; i < (int64_t)vectors->count * vectors->width; i++)
    wrong |= !isfinite(vectors->values[i]);
  return wrong ? REFUSE("the counts are too large for vectors in single precision") : NULL;
}

Status embed(Job *job, Arena *arena, const EmbedSettings *settings, const Vocabulary *vocabulary,
             KeptTokens *kept, Counts *counts, Checkpoint *checkpoint, WordVectors *vectors) {
  const Method *method = METHODS[settings->method];
  const Owners *owners = &counts->owners;
  // Vectors are padded, and a quarter of the memory goes to batches.
  TRY(job_need(job, (int64_t)(3 * working_bytes(job, settings, owners->words))));
  __attribute__((cleanup(embedding_close)))
  Embedding embedding = {job,        settings, &vocabulary->words,
                         counts,     owners,   embedding_kernels(&job->device),
                         vocabulary, kept,     .device_memory.device = &job->device};
  int32_t first = ordered_start(owners, job->comm.rank), count = embedding_ordered_rows(&embedding);
  *vectors = (WordVectors){vocabulary->words,
                           vocabulary->counts,
                           settings->dimensions,
                           first,
                           count,
                           NEW(arena, float, (int64_t)count * settings->dimensions)};
  TRY(arena_status(arena));
  job_phase(job, "prepare");
  TRY(start(&embedding, method));
  // Otherwise the checkpoint is of the counting.
  if (cJSON_HasObjectItem(checkpoint->notes, "steps")) TRY(recall(&embedding, checkpoint));
  job_phase(job, "embed");
  TRY(iterate(&embedding, method, checkpoint));
  job_phase(job, "finish");
  TRY(method->finish(&embedding, vectors->values));
  return check_finite(vectors);
}
