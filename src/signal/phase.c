#include "signal/phase.h"

#include <math.h>

#include "core/random.h"
#include "io/checkpoint/records.h"
#include "signal/demodulator.h"

// MP only approaches a signal. It stops at this share of the signal's length, or at the noise.
static const double MP_RESIDUAL = 1e-5;

typedef struct {
  Checkpoint *checkpoint;
  const Experiment *experiment;
  Point *points;
  int count;
  bool has_begun;
} Curves;

typedef struct {
  const Experiment *experiment;
  Point *point;
  Solver *solver;
  uint64_t key;
  int64_t successes, iterations;  // This rank's, which the point does not have yet.
  // For each trial of a batch: on the host, then on the device.
  int32_t *atoms, *device_atoms;
  void *amplitudes, *device_amplitudes;
  int8_t *chips, *device_chips;
} Trials;

static Settings settings_for(const Experiment *experiment, const Point *point) {
  Settings settings = experiment->settings;
  settings.sparsity = settings.method == PURSUIT_OMP ? point->sparsity : -1;
  return settings;
}

static Dictionary shape_for(const Point *point) {
  Dictionary shape = dictionary_shape(point->atoms, point->measurements, 1);
  shape.is_private = true;
  return shape;
}

// Of the trials that are left, on one core.
static double seconds_left(const Experiment *experiment, const Point *point) {
  const double per_drawn_entry = 1e-8;
  Settings settings = settings_for(experiment, point);
  Dictionary shape = shape_for(point);
  double trials = (double)(experiment->trials - point->trials);
  return expected_seconds(&settings, &shape, trials) +
         trials * point->atoms * point->measurements * per_drawn_entry;
}

static double gaussian(uint64_t key, uint32_t trial, uint32_t *draws) {
  double radius = sqrt(-2 * log(1 - random_uniform(key, RANDOM_TRIALS, trial, (*draws)++)));
  return radius * cos(2 * M_PI * random_uniform(key, RANDOM_TRIALS, trial, (*draws)++));
}

static bool has_atom(const int32_t *atoms, int32_t count, int32_t atom) {
  bool found = false;
  for (int32_t i = 0; i < count; i++) found |= atoms[i] == atom;
  return found;
}

// The amplitudes have length 1, and so on average has the signal. The residual starts as the noise.
static void plant(const Trials *trials, uint32_t trial, int64_t slot) {
  const Point *point = trials->point;
  const Solver *solver = trials->solver;
  const Precision precision = solver->precision;
  const int64_t first = slot * point->sparsity;
  uint32_t draws = 0;
  double energy = 0;
  // Floyd's way to draw distinct numbers.
  for (int32_t i = 0, limit = point->atoms - point->sparsity; i < point->sparsity; i++, limit++) {
    int32_t atom = (int32_t)(random_uniform(trials->key, RANDOM_TRIALS, trial, draws++) * (limit + 1));
    trials->atoms[first + i] = has_atom(trials->atoms + first, i, atom) ? limit : atom;
    double amplitude = gaussian(trials->key, trial, &draws);
    real_set(precision, trials->amplitudes, first + i, amplitude);
    energy += amplitude * amplitude;
  }
  for (int64_t at = first; at < first + point->sparsity; at++)
    real_set(precision, trials->amplitudes, at, real_get(precision, trials->amplitudes, at) / sqrt(energy));
  double noise = isnan(trials->experiment->noise_db) ? 0 : pow(10, -trials->experiment->noise_db / 20);
  for (int32_t m = 0; m < point->measurements; m++)
    real_set(precision, solver->rows, slot * solver->pursuit.dictionary.stride + m,
             noise > 0 ? noise / sqrt(point->measurements) * gaussian(trials->key, trial, &draws) : 0);
  solver->standings[slot] =
      solver_start(solver, solver->pursuit.method == PURSUIT_MP ? fmin(0.5, fmax(MP_RESIDUAL, noise)) : 0);
  if (trials->chips) chips_draw(trials->key, trial, point->atoms, trials->chips + slot * point->atoms);
}

// Whether the planted atoms all have larger coefficients than any other.
static bool succeeded(const Trials *trials, int64_t slot) {
  const Solver *solver = trials->solver;
  const int32_t sparsity = trials->point->sparsity;
  double least_planted = INFINITY, greatest_other = 0;
  int32_t found = 0;
  for (int64_t at = slot * solver->pursuit.capacity, end = at + solver->standings[slot].atoms; at < end;
       at++) {
    double size = fabs(real_get(solver->precision, solver->weights, at));
    bool is_planted = has_atom(trials->atoms + slot * sparsity, sparsity, solver->support[at]);
    found += is_planted;
    if (is_planted) least_planted = fmin(least_planted, size);
    if (!is_planted) greatest_other = fmax(greatest_other, size);
  }
  return found == sparsity && least_planted > greatest_other;
}

static Status run_batch(Trials *trials, int64_t first, int32_t count) {
  Solver *solver = trials->solver;
  const Point *point = trials->point;
  Job *job = solver->job;
  size_t planted = (size_t)count * point->sparsity;
  job_phase(job, "prepare");
#pragma omp parallel for
  for (int32_t slot = 0; slot < count; slot++) plant(trials, (uint32_t)(first + slot), slot);
  device_upload(&job->device, trials->device_atoms, 0, trials->atoms, planted * sizeof(int32_t));
  device_upload(&job->device, trials->device_amplitudes, 0, trials->amplitudes,
                planted * real_bytes(solver->precision));
  if (trials->chips)
    device_upload(&job->device, trials->device_chips, 0, trials->chips, (size_t)count * point->atoms);
  solver->kernels->draw(&job->device, &solver->pursuit.dictionary, count, trials->key, first);
  TRY(solver_upload(solver, count));
  solver->kernels->mix(&job->device, &solver->pursuit, point->sparsity, trials->device_atoms,
                       trials->device_amplitudes);
  TRY(device_finish(&job->device));
  job_phase(job, "solve");
  TRY(solver_run(solver));
  job_phase(job, "prepare");
  TRY(solver_download(solver));
  for (int32_t slot = 0; slot < count; slot++) {
    trials->successes += succeeded(trials, slot);
    trials->iterations += solver->standings[slot].iterations;
  }
  return NULL;
}

// Besides the solver's own.
static int64_t trial_bytes(const Solver *solver, const Point *point) {
  int64_t reals = (int64_t)point->atoms * (solver->pursuit.dictionary.stride + 1) + 4 * point->sparsity;
  return reals * (int64_t)real_bytes(solver->precision);
}

static Status allocate(Trials *trials, int64_t count) {
  Solver *solver = trials->solver;
  Dictionary *dictionary = &solver->pursuit.dictionary;
  const Point *point = trials->point;
  Arena *host = &solver->memory, *device = &solver->device_memory;
  const size_t real = real_bytes(solver->precision);
  const int64_t reals = (int64_t)point->atoms * dictionary->stride;
  int64_t batch = smaller(count, solver_batch_limit(solver, trial_bytes(solver, point)));
  TRY(comm_reduce_integers(&solver->job->comm, &batch, 1, COMM_MIN));
  dictionary->rows = arena_allocate(device, batch * reals, real);
  trials->atoms = NEW(host, int32_t, batch * point->sparsity);
  trials->device_atoms = NEW(device, int32_t, batch * point->sparsity);
  trials->amplitudes = arena_allocate(host, batch * point->sparsity, real);
  trials->device_amplitudes = arena_allocate(device, batch * point->sparsity, real);
  if (trials->experiment->matrix == MATRIX_DEMODULATOR) {
    trials->chips = NEW(host, int8_t, batch * point->atoms);
    trials->device_chips = NEW(device, int8_t, batch * point->atoms);
    dictionary->demodulator = (Demodulator){
        point->atoms,
        point->measurements,
        trials->experiment->basis,
        1,
        trials->device_chips,
        device_view(device, cosines_make(host, solver->precision, point->atoms), 4 * point->atoms, real)};
  }
  TRY(solver_allocate(solver, (int32_t)batch));
  return solver_warm_up(solver, (int32_t)batch);
}

static void open_solver(Solver *solver, const Curves *curves, const Point *point) {
  Settings settings = settings_for(curves->experiment, point);
  Dictionary shape = shape_for(point);
  solver_open(solver, curves->checkpoint->job, &settings, &shape, settings.precision,
              curves->experiment->memory_limit);
}

static Status add_to_point(Trials *trials) {
  Solver *solver = trials->solver;
  int64_t sums[] = {trials->successes, trials->iterations};
  TRY(comm_reduce_integers(&solver->job->comm, sums, LENGTH(sums), COMM_SUM));
  TRY(comm_reduce_doubles(&solver->job->comm, &solver->seconds, 1, COMM_MAX));
  trials->point->successes += sums[0];
  trials->point->iterations += sums[1];
  trials->point->seconds += solver->seconds;
  trials->successes = trials->iterations = 0;
  solver->seconds = 0;
  return NULL;
}

static Status save(void *context, Store *store, Arena *arena, cJSON *notes) {
  const Curves *curves = context;
  return records_store_once(store, arena, "points", curves->points, curves->count, sizeof(Point));
}

static Status measure_point(Curves *curves, Point *point) {
  SCOPED_SOLVER Solver solver = {0};
  const Experiment *experiment = curves->experiment;
  Checkpoint *checkpoint = curves->checkpoint;
  Job *job = checkpoint->job;
  const int ranks = job->comm.size, rank = job->comm.rank;
  uint64_t key = random_bits(job->options.seed, RANDOM_TRIALS, point->atoms, point->measurements);
  Trials trials = {experiment, point, &solver, .key = random_bits(key, RANDOM_TRIALS, point->sparsity, 0)};
  int64_t left = experiment->trials - point->trials;
  job_phase(job, "prepare");
  open_solver(&solver, curves, point);
  TRY(allocate(&trials, divide_up(left, ranks)));
  int64_t stride = solver.batch;
  if (checkpoint_is_on(checkpoint))
    TRY(solver_first_stride(&solver, seconds_left(experiment, point) / (double)left, &stride));
  job_phase(job, "solve");
  for (int64_t count = 0; left > 0; left -= count, curves->has_begun = true) {
    if (curves->has_begun) TRY(checkpoint_step(checkpoint, save, curves));
    double started = clock_seconds();
    count = smaller(left, ranks * stride);
    int64_t first = share_start(count, ranks, rank), end = share_start(count, ranks, rank + 1);
    if (first < end) TRY(run_batch(&trials, point->trials + first, (int32_t)(end - first)));
    point->trials += count;
    if (!checkpoint_is_on(checkpoint)) continue;
    TRY(solver_next_stride(&solver, clock_seconds() - started, &stride));
    TRY(add_to_point(&trials));
  }
  return add_to_point(&trials);
}

// Before any point is begun, and for the one that needs the most.
static Status check_room(const Curves *curves) {
  Solver solver = {0};
  int64_t most = 0;
  for (const Point *point = curves->points; point < curves->points + curves->count; point++) {
    open_solver(&solver, curves, point);
    most = larger(most, solver_signal_bytes(&solver) + trial_bytes(&solver, point));
  }
  return solver_check_room(curves->checkpoint->job, curves->experiment->memory_limit, most);
}

Status phase_measure(Checkpoint *checkpoint, const Experiment *experiment, Point *points, int count) {
  Job *job = checkpoint->job;
  Curves curves = {checkpoint, experiment, points, .count = count};
  if (checkpoint->is_resumed)
    TRY(record_recall(&checkpoint->source, "points", points, count * sizeof *points));
  int first = 0;
  double seconds = 0;
  while (first < count && points[first].trials == experiment->trials) first++;
  for (int i = first; i < count; i++) seconds += seconds_left(experiment, &points[i]);
  TRY(job_choose_device(job, seconds));
  TRY(check_room(&curves));
  SCOPED_PROGRESS Progress progress = job_progress(job, "phase", "points", count);
  progress_skip(&progress, first);
  checkpoint_start_steps(checkpoint);
  for (int i = first; i < count; i++) {
    TRY(measure_point(&curves, &points[i]));
    progress_update(&progress, i + 1, "");
  }
  return NULL;
}
