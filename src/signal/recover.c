#include "signal/recover.h"

#include <math.h>

#include "signal/atoms.h"
#include "signal/delays.h"

// A stream is prepared for as if it had this many frames: any longer start would delay the first.
enum { STREAM_FRAMES = 64 };

typedef struct {
  Job *job;
  Checkpoint *checkpoint;
  Problem *problem;
  const Settings *settings;
  Solver *solver;
  Results *results;
  int takers;  // The ranks that have batches of their own.
  double *units, *numbers, *lengths;
} Recovery;

// Equal batches of whole frames, as large as may be.
static Status choose_batch(const Recovery *recovery, int32_t *batch) {
  const Problem *problem = recovery->problem;
  const Pursuit *pursuit = &recovery->solver->pursuit;
  const int channels = problem->form.channels;
  // Each signal is also held as doubles, and its codes twice on their way out.
  int64_t more_bytes = (problem->shape.length + 4 * weight_count(pursuit) + 8) * (int64_t)sizeof(double);
  TRY(solver_check_room(recovery->job, recovery->solver->memory_limit,
                        channels * (solver_signal_bytes(recovery->solver) + more_bytes)));
  int64_t most = larger(1, solver_batch_limit(recovery->solver, more_bytes) / channels);
  TRY(comm_reduce_integers(&recovery->job->comm, &most, 1, COMM_MIN));
  int64_t frames = problem->signals < 0
                       ? smaller(most, STREAM_FRAMES)
                       : larger(1, divide_up((problem->signals - recovery->results->signals) / channels,
                                             recovery->takers));
  *batch = (int32_t)(divide_up(frames, divide_up(frames, most)) * channels);
  return NULL;
}

static Status prepare(Recovery *recovery, double signals) {
  Job *job = recovery->job;
  Solver *solver = recovery->solver;
  const Problem *problem = recovery->problem;
  Outlook outlook = {signals / job->comm.size, expected_steps(recovery->settings, &problem->shape),
                     .method = recovery->settings->method, .room = solver_room(solver)};
  recovery->units = NEW(&solver->memory, double, problem->shape.count);
  TRY(arena_status(&solver->memory));
  TRY(problem->demodulator.frame ? atoms_demodulate(solver, &problem->demodulator, &outlook, recovery->units)
                                 : atoms_load(solver, &problem->atoms, recovery->units));
  recovery->takers = job->comm.size / solver->pursuit.ranks;
  TRY(choose_batch(recovery, &outlook.batch));
  TRY(solver_prepare(solver, outlook));
  TRY(solver_allocate(solver, outlook.batch));
  recovery->numbers = NEW(&solver->memory, double, (int64_t)outlook.batch * problem->shape.length);
  recovery->lengths = NEW(&solver->memory, double, outlook.batch);
  TRY(arena_status(&solver->memory));
  return solver_warm_up(solver, problem->signals < 0 ? problem->form.channels : outlook.batch);
}

static Status read_frames(const Recovery *recovery, int64_t *count) {
  Problem *problem = recovery->problem;
  int32_t batch = recovery->solver->batch;
  TRY(recording_read(&problem->stream, 1, batch / problem->form.channels, recovery->numbers, count));
  *count *= problem->form.channels;
  return NULL;
}

static void start_signals(const Recovery *recovery, int64_t count) {
  const Solver *solver = recovery->solver;
  const Problem *problem = recovery->problem;
  const Dictionary *shape = &problem->shape;
  const int given = problem->signals < 0 ? shape->parts : problem->measurements.element.parts,
            length = shape->length / shape->parts;
  const double residual = isnan(recovery->settings->residual) ? 0 : recovery->settings->residual;
#pragma omp parallel for if (count > 64)
  for (int64_t i = 0; i < count; i++) {
    void *row = (char *)solver->rows + i * shape->stride * real_bytes(solver->precision);
    double size = recovery->lengths[i] = normalize(recovery->numbers + i * length * given, length, given,
                                                   shape->parts, solver->precision, row);
    solver->standings[i] = solver_start(solver, size > 0 ? residual / size : 1);
  }
}

// Lists a signal's atoms in rising order, with their coefficients in the user's scale.
static void list_atoms(const Recovery *recovery, int64_t signal, int32_t *atoms, double *values) {
  const Solver *solver = recovery->solver;
  const int parts = recovery->problem->shape.parts;
  const int64_t first = signal * solver->pursuit.capacity;
  const int32_t *support = solver->support + first, count = solver->standings[signal].atoms;
  for (int32_t i = 0; i < count; i++) {
    int32_t place = 0;
    for (int32_t j = 0; j < count; j++) place += support[j] < support[i];
    atoms[place] = support[i];
    for (int part = 0; part < parts; part++)
      values[place * parts + part] =
          real_get(solver->precision, solver->weights, (first + i) * parts + part) *
          recovery->lengths[signal] * recovery->units[support[i]];
  }
}

static Status collect(const Recovery *recovery, Arena *arena, Codes *codes) {
  const Standing *standings = recovery->solver->standings;
  const int parts = recovery->problem->shape.parts;
  const int64_t count = codes->count;
  int64_t entries = 0;
  for (int64_t i = 0; i < count; i++) entries += standings[i].atoms;
  TRY(codes_allocate(arena, entries, parts, codes));
  for (int64_t i = 0; i < count; i++) codes->offsets[i + 1] = codes->offsets[i] + standings[i].atoms;
#pragma omp parallel for if (count > 64)
  for (int64_t i = 0; i < count; i++) {
    list_atoms(recovery, i, codes->atoms + codes->offsets[i], codes->values + codes->offsets[i] * parts);
    codes->residuals[i] = sqrt((double)standings[i].energy) * recovery->lengths[i];
    codes->iterations[i] = standings[i].iterations;
    codes->converged[i] = (int8_t)(standings[i].state == SIGNAL_DONE);
  }
  return NULL;
}

// Solves the batch that has been read, and hands it to the results. The round has so many `signals`.
static Status finish_round(const Recovery *recovery, int64_t signals, Codes codes) {
  SCOPED Arena scratch = {0};
  Job *job = recovery->job;
  start_signals(recovery, codes.count);
  job_phase(job, "transfer");
  TRY(solver_upload(recovery->solver, (int32_t)codes.count));
  job_phase(job, "solve");
  TRY(solver_run(recovery->solver));
  job_phase(job, "transfer");
  TRY(solver_download(recovery->solver));
  job_phase(job, "write");
  if (job->comm.rank >= recovery->takers) codes.count = 0;
  TRY(collect(recovery, &scratch, &codes));
  return signal_results_take(recovery->results, signals, &codes);
}

static Status run_round(const Recovery *recovery, int64_t most_each) {
  const Problem *problem = recovery->problem;
  const int takers = recovery->takers, taker = recovery->job->comm.rank % takers,
            channels = problem->form.channels;
  int64_t done = recovery->results->signals;
  int64_t frames = smaller((problem->signals - done) / channels, takers * larger(1, most_each / channels));
  int64_t first = share_start(frames, takers, taker), end = share_start(frames, takers, taker + 1);
  Codes codes = {done + first * channels, .count = (end - first) * channels};
  job_phase(recovery->job, "load");
  TRY(array_read(&problem->measurements, codes.first, codes.count, recovery->numbers));
  return finish_round(recovery, frames * channels, codes);
}

static Status run_rounds(const Recovery *recovery) {
  const Problem *problem = recovery->problem;
  Checkpoint *checkpoint = recovery->checkpoint;
  Results *results = recovery->results;
  int64_t stride = recovery->solver->batch;
  if (checkpoint_is_on(checkpoint))
    TRY(solver_first_stride(
        recovery->solver,
        expected_seconds(recovery->settings, &problem->shape, (double)stride) / (double)stride, &stride));
  SCOPED_PROGRESS Progress progress = job_progress(recovery->job, "recover", "signals", problem->signals);
  progress_skip(&progress, results->signals);
  checkpoint_start_steps(checkpoint);
  while (results->signals < problem->signals) {
    double started = clock_seconds();
    TRY(run_round(recovery, stride));
    progress_update(&progress, results->signals, "");
    if (!checkpoint_is_on(checkpoint) || results->signals == problem->signals) continue;
    TRY(solver_next_stride(recovery->solver, clock_seconds() - started, &stride));
    TRY(checkpoint_step(checkpoint, signal_results_save, results));
  }
  return signal_results_finish(results, checkpoint);
}

static Status run_stream(const Recovery *recovery) {
  Delays delays = {0};
  for (Codes codes = {0};; codes.first += codes.count) {
    job_phase(recovery->job, "load");
    TRY(read_frames(recovery, &codes.count));
    if (codes.count == 0) break;
    double arrived = clock_seconds();
    TRY(finish_round(recovery, codes.count, codes));
    delays_add(&delays, clock_seconds() - arrived, codes.count / recovery->problem->form.channels);
  }
  delays_report(&delays, recovery->job);
  return NULL;
}

Status recover(Checkpoint *checkpoint, Problem *problem, const Settings *settings, int64_t memory_limit,
               Results *results) {
  SCOPED_SOLVER Solver solver = {0};
  Job *job = checkpoint->job;
  Recovery recovery = {job, checkpoint, problem, settings, &solver, .results = results};
  double signals = problem->signals < 0 ? STREAM_FRAMES * problem->form.channels
                                        : (double)(problem->signals - results->signals);
  TRY(job_choose_device(job, expected_seconds(settings, &problem->shape, signals)));
  TRY(job_need(job, 2 * problem->atoms.rows * problem->shape.parts * problem->shape.length *
                        (int64_t)real_bytes(problem->given) / job->comm.size));
  job_phase(job, "prepare");
  solver_open(&solver, job, settings, &problem->shape, problem->given, memory_limit);
  TRY(prepare(&recovery, signals));
  TRY(problem->signals < 0 ? run_stream(&recovery) : run_rounds(&recovery));
  TRY(comm_reduce_doubles(&job->comm, &solver.seconds, 1, COMM_MAX));
  cJSON *result = job->report.result;
  json_set_number(
      result, "signals_per_second",
      solver.seconds > 0 ? (double)(results->signals - results->earlier_signals) / solver.seconds : 0);
  json_set(result, "operator", cJSON_CreateString(solver.pursuit.dictionary.rows ? "matrix" : "fft"));
  json_set(result, "split", cJSON_CreateString(solver.pursuit.ranks > 1 ? "atoms" : "signals"));
  return NULL;
}
