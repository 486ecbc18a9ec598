#include "signal/solver.h"

#include <float.h>
#include <math.h>

#include "comm/partition.h"
#include "core/cpu/backend.h"

// Beyond these, a larger batch is no faster.
enum { CPU_BATCH_BYTES = 128 << 20, GPU_BATCH_SIGNALS = 1 << 18 };
static const int64_t GPU_BATCH_BYTES = 2LL << 30;

static const double STRIDE_SECONDS = 1;

// Asking a GPU whether it is done stalls it.
enum { GPU_STEPS_UNWATCHED = 16 };

KERNEL_TABLE(SignalKernels, signal_kernels_single)
KERNEL_TABLE(SignalKernels, signal_kernels_double)

const SignalKernels *signal_kernels(const Device *device, Precision precision) {
  return precision == PRECISION_DOUBLE ? signal_kernels_double_on(device) : signal_kernels_single_on(device);
}

Dictionary dictionary_shape(int32_t atoms, int32_t measurements, int parts) {
  // The GPU's kernel for short rows is compiled for a few strides only.
  int alignment = measurements * parts <= SHORT_ROW ? SHORT_ROW_ALIGNMENT : ROW_ALIGNMENT;
  return (Dictionary){.count = atoms,
                      .parts = parts,
                      .length = measurements * parts,
                      .stride = (int)round_up(measurements * parts, alignment)};
}

double expected_steps(const Settings *settings, const Dictionary *shape) {
  double atoms = settings->sparsity > 0 ? settings->sparsity : ceil(shape->length / 4.0 / shape->parts);
  return settings->method == PURSUIT_OMP ? atoms : fmin(settings->max_iterations, 10 * atoms);
}

double expected_seconds(const Settings *settings, const Dictionary *shape, double signals) {
  const double per_product = 5e-11, per_transformed_row = 3e-8;
  double rows = (double)shape->count * shape->parts, steps = expected_steps(settings, shape);
  double direct = signals * steps * shape->length;
  double by_gram = (rows + signals) * shape->length + signals * steps * fmin(shape->length, steps + 32);
  double stored = per_product * rows * (shape->is_private ? 4 * direct : fmin(direct, by_gram));
  return shape->demodulator.frame ? fmin(stored, signals * steps * rows * per_transformed_row) : stored;
}

void solver_open(Solver *solver, Job *job, const Settings *settings, const Dictionary *shape, Precision given,
                 int64_t memory_limit) {
  int64_t capacity = smaller(shape->count, settings->method == PURSUIT_OMP ? shape->length / shape->parts
                                                                           : settings->max_iterations);
  if (settings->sparsity > 0) capacity = smaller(capacity, settings->sparsity);
  // Rounding leaves about this much of a signal that is exactly sparse.
  double noise = 3 * (given == PRECISION_DOUBLE && settings->precision == PRECISION_DOUBLE ? 4 * DBL_EPSILON
                                                                                           : FLT_EPSILON);
  *solver = (Solver){job,
                     signal_kernels(&job->device, settings->precision),
                     settings->precision,
                     memory_limit,
                     .pursuit = {*shape, settings->method, (int32_t)capacity, settings->max_iterations,
                                 (float)(noise * noise), .ranks = 1},
                     .device_memory = {.device = &job->device}};
}

void solver_close(Solver *solver) {
  if (solver->kernels) solver->kernels->release(&solver->job->device, &solver->pursuit.dictionary);
  node_memory_close(&solver->shared);
  arena_free(&solver->device_memory);
  arena_free(&solver->memory);
}

int64_t solver_room(const Solver *solver) {
  const Job *job = solver->job;
  return solver->memory_limit >= 0 ? solver->memory_limit / 2 : job_device_bytes(job) / 4;
}

static bool keeps_rows(const Pursuit *pursuit) {
  return pursuit->ranks > 1 || (!pursuit->dictionary.rows && !pursuit->dictionary.is_private);
}

int64_t solver_signal_bytes(const Solver *solver) {
  const Pursuit *pursuit = &solver->pursuit;
  const Dictionary *dictionary = &pursuit->dictionary;
  // Rows and weights are on the host and the device, and a back end's scratch holds a few more.
  int64_t reals =
      4 * dictionary->stride + 6 * weight_count(pursuit) + factor_count(pursuit) + dictionary->count / 16;
  if (keeps_rows(pursuit)) reals += kept_count(pursuit) + 4 * dictionary->parts * dictionary->stride;
  if (!dictionary->rows) reals += 8 * (int64_t)dictionary->demodulator.frame;
  return reals * (int64_t)real_bytes(solver->precision) + 2 * (int64_t)sizeof(Standing) +
         pursuit->ranks * (int64_t)sizeof(Offer);
}

Status solver_check_room(const Job *job, int64_t memory_limit, int64_t bytes) {
  const Device *device = &job->device;
  double needed = ceil((double)bytes / 0x1p20);
  if (memory_limit >= 0 && bytes > memory_limit)
    return REFUSE("the smallest batch needs --memory %.0fM", needed);
  if (needed <= (double)device->memory_bytes / 0x1p20) return NULL;
  return FAIL("the smallest batch needs %.0f MiB, and %s has %.0f", needed, device->name,
              (double)device->memory_bytes / 0x1p20);
}

int32_t solver_batch_limit(const Solver *solver, int64_t more_bytes) {
  int64_t bytes = solver_signal_bytes(solver) + more_bytes;
  int64_t budget =
      smaller(solver_room(solver), device_is_gpu(&solver->job->device) ? GPU_BATCH_BYTES : CPU_BATCH_BYTES);
  // Every thread needs a signal, unless a limit forbids it.
  int64_t least = smaller(solver->job->options.threads, solver_room(solver) / bytes);
  return (int32_t)larger(larger(1, least), smaller(GPU_BATCH_SIGNALS, budget / bytes));
}

Status solver_prepare(Solver *solver, Outlook outlook) {
  Job *job = solver->job;
  Dictionary *dictionary = &solver->pursuit.dictionary;
  // Ranks that share the atoms have no use for a Gram matrix of their own.
  if (solver->pursuit.ranks > 1) outlook.room = 0;
  Outlook together = outlook;
  together.builders = job->comm.local_size;
  together.builder = job->comm.local_rank;
  if (solver->memory_limit < 0) together.room *= together.builders;
  TRY(node_memory_open(&job->comm, solver->kernels->shared_bytes(dictionary, &together), &solver->shared));
  dictionary->gram = solver->shared.bytes;
  solver->kernels->prepare(&job->device, dictionary, dictionary->gram ? &together : &outlook);
  return comm_agree(&job->comm, device_finish(&job->device));
}

Status solver_first_stride(const Solver *solver, double core_seconds, int64_t *stride) {
  const double cores_of_a_gpu = 200;
  double cores = device_is_gpu(&solver->job->device) ? cores_of_a_gpu : solver->job->options.threads;
  *stride = (int64_t)fmin(solver->batch, fmax(cores, STRIDE_SECONDS * cores / core_seconds));
  return comm_reduce_integers(&solver->job->comm, stride, 1, COMM_MIN);
}

Status solver_next_stride(const Solver *solver, double seconds_taken, int64_t *stride) {
  const double most_growth = 4;
  double fitting = (double)*stride * fmin(most_growth, STRIDE_SECONDS / seconds_taken);
  *stride = (int64_t)fmin(solver->batch, fmax(solver->job->options.threads, fitting));
  return comm_reduce_integers(&solver->job->comm, stride, 1, COMM_MIN);
}

// The CPU works on the host's arrays themselves.
static void *allocate_pair(Solver *solver, int64_t count, size_t unit, void *host) {
  *(void **)host = arena_allocate(&solver->memory, count, unit);
  return device_is_gpu(&solver->job->device) ? arena_allocate(&solver->device_memory, count, unit)
                                             : *(void **)host;
}

Status solver_allocate(Solver *solver, int32_t batch) {
  Pursuit *pursuit = &solver->pursuit;
  Arena *arena = &solver->device_memory;
  const size_t real = real_bytes(solver->precision);
  const int64_t count = solver->batch = batch, stride = pursuit->dictionary.stride;
  pursuit->standings = allocate_pair(solver, count, sizeof(Standing), &solver->standings);
  pursuit->residuals = allocate_pair(solver, count * stride, real, &solver->rows);
  pursuit->support = allocate_pair(solver, count * pursuit->capacity, sizeof(int32_t), &solver->support);
  pursuit->weights = allocate_pair(solver, count * weight_count(pursuit), real, &solver->weights);
  pursuit->factors = arena_allocate(arena, count * factor_count(pursuit), real);
  pursuit->offers = NEW(arena, Offer, count * pursuit->ranks);
  pursuit->busy_until = NEW(arena, int32_t, 1);
  if (keeps_rows(pursuit)) {
    pursuit->incoming = NEW(arena, double, count * pursuit->dictionary.parts * stride);
    pursuit->kept = arena_allocate(arena, count * kept_count(pursuit), real);
  }
  TRY(bounds_even(&solver->memory, pursuit->ranks, pursuit->ranks, &solver->offer_bounds));
  return arena_status(arena);
}

Standing solver_start(const Solver *solver, double residual) {
  float goal = (float)fmin(1, fmax(residual * residual, solver->pursuit.least_gain));
  return (Standing){1, goal, .state = residual >= 1 ? SIGNAL_DONE : SIGNAL_RUNNING};
}

Status solver_upload(Solver *solver, int32_t count) {
  Device *device = &solver->job->device;
  Pursuit *pursuit = &solver->pursuit;
  pursuit->count = count;
  device_upload(device, pursuit->busy_until, 0, &(int32_t){0}, sizeof(int32_t));
  if (!device_is_gpu(device)) return NULL;
  device_upload(device, pursuit->standings, 0, solver->standings, count * sizeof(Standing));
  device_upload(device, pursuit->residuals, 0, solver->rows,
                (int64_t)count * pursuit->dictionary.stride * real_bytes(solver->precision));
  return device_finish(device);
}

static Status is_anything_running(Solver *solver, int32_t step, bool *running) {
  int32_t busy_until = 0;
  TRY(device_download(&solver->job->device, &busy_until, solver->pursuit.busy_until, 0, sizeof busy_until));
  // Ranks on unlike processors may round differently, and still have to stop together.
  int64_t anywhere = busy_until > step;
  if (solver->pursuit.ranks > 1) TRY(comm_reduce_integers(&solver->job->comm, &anywhere, 1, COMM_MAX));
  *running = anywhere;
  return NULL;
}

static Status run_steps(Solver *solver) {
  const SignalKernels *kernels = solver->kernels;
  const Pursuit *pursuit = &solver->pursuit;
  Device *device = &solver->job->device;
  Link *link = &solver->job->link;
  int32_t steps = pursuit->method == PURSUIT_OMP ? pursuit->capacity : pursuit->max_iterations;
  int64_t incoming = (int64_t)pursuit->count * pursuit->dictionary.parts * pursuit->dictionary.stride;
  bool running = true, is_shared = pursuit->ranks > 1, is_watched = is_shared || !device_is_gpu(device);
  for (int32_t step = 0; step < steps && running; step++) {
    kernels->choose(device, pursuit);
    if (is_shared)
      TRY(link_share(link, pursuit->offers, solver->offer_bounds, pursuit->count * sizeof(Offer)));
    if (pursuit->incoming) kernels->fetch(device, pursuit);
    if (is_shared) TRY(link_sum(link, pursuit->incoming, incoming));
    kernels->extend(device, pursuit, step);
    if (is_watched || (step + 1) % GPU_STEPS_UNWATCHED == 0) TRY(is_anything_running(solver, step, &running));
  }
  return NULL;
}

Status solver_run(Solver *solver) {
  Device *device = &solver->job->device;
  const Pursuit *pursuit = &solver->pursuit;
  if (pursuit->count == 0) return NULL;
  double started = clock_seconds();
  if (pursuit->incoming || !solver->kernels->pursue(device, pursuit)) TRY(run_steps(solver));
  TRY(device_finish(device));
  solver->seconds += clock_seconds() - started;
  return NULL;
}

Status solver_download(Solver *solver) {
  Device *device = &solver->job->device;
  const Pursuit *pursuit = &solver->pursuit;
  size_t count = pursuit->count;
  if (!device_is_gpu(device)) return NULL;
  TRY(device_download(device, solver->standings, pursuit->standings, 0, count * sizeof(Standing)));
  TRY(device_download(device, solver->support, pursuit->support, 0,
                      count * pursuit->capacity * sizeof(int32_t)));
  return device_download(device, solver->weights, pursuit->weights, 0,
                         count * weight_count(pursuit) * real_bytes(solver->precision));
}

Status solver_warm_up(Solver *solver, int32_t count) {
  solver->pursuit.count = count;
  TRY(solver_run(solver));
  solver->seconds = 0;
  return NULL;
}
