// Runs MP or OMP on batches of signals, on the job's device.
#pragma once

#include "comm/job.h"
#include "comm/node_memory.h"
#include "signal/kernels.h"

typedef struct {
  Method method;
  int sparsity;     // Negative for no limit.
  double residual;  // NaN for none.
  int max_iterations;
  Precision precision;
} Settings;

typedef struct {
  Job *job;
  const SignalKernels *kernels;
  Precision precision;
  int64_t memory_limit;  // Negative for none.
  Pursuit pursuit;
  int32_t batch;
  double seconds;  // Spent in solver_run.
  // The host's side of a batch.
  Standing *standings;
  int32_t *support;
  void *rows, *weights;
  int64_t *offer_bounds;
  NodeMemory shared;
  Arena memory, device_memory;
} Solver;

const SignalKernels *signal_kernels(const Device *device, Precision precision);

// The shape of a dictionary, without its rows.
Dictionary dictionary_shape(int32_t atoms, int32_t measurements, int parts);

// About how many steps a signal takes, and how long `signals` of them take on one core.
double expected_steps(const Settings *settings, const Dictionary *shape);
double expected_seconds(const Settings *settings, const Dictionary *shape, double signals);

// `given` is the precision that the data came in. The dictionary's rows are for the caller to fill.
void solver_open(Solver *solver, Job *job, const Settings *settings, const Dictionary *shape, Precision given,
                 int64_t memory_limit);
void solver_close(Solver *solver);
#define SCOPED_SOLVER __attribute__((cleanup(solver_close)))

// The bytes that a back end may spend on speed.
int64_t solver_room(const Solver *solver);
// How many signals fit in a batch, if each takes `more_bytes` besides the solver's own.
int32_t solver_batch_limit(const Solver *solver, int64_t more_bytes);
int64_t solver_signal_bytes(const Solver *solver);
// Refuses a job whose smallest batch, of so many bytes, does not fit, and says what it needs.
Status solver_check_room(const Job *job, int64_t memory_limit, int64_t bytes);
// Collective. Readies the filled dictionary for the work.
Status solver_prepare(Solver *solver, Outlook outlook);
// Follows the filling of the dictionary.
Status solver_allocate(Solver *solver, int32_t batch);

// A checkpoint is seen to only between batches, so with one a batch should take about a second. These are
// collective, and give the size of the first, from what a signal takes on one core, and that of the next.
Status solver_first_stride(const Solver *solver, double core_seconds, int64_t *stride);
Status solver_next_stride(const Solver *solver, double seconds_taken, int64_t *stride);

// The standing of a signal of length 1 that is to reach `residual`.
Standing solver_start(const Solver *solver, double residual);
// Sends `count` rows and standings to the device.
Status solver_upload(Solver *solver, int32_t count);
// Collective if the ranks share the atoms.
Status solver_run(Solver *solver);
// Brings back the standings, the support and the weights.
Status solver_download(Solver *solver);
// Loads the kernels, by a run of `count` signals that are done already.
Status solver_warm_up(Solver *solver, int32_t count);
