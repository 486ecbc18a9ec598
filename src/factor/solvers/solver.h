// What a solver is: a way to improve a model on a problem, one iteration at a time. After each, a rank
// has the factors of its own rows and of those that its ratings refer to. All is collective.
#pragma once

#include "comm/node_memory.h"
#include "comm/route.h"
#include "factor/problem.h"
#include "io/checkpoint/buffers.h"

typedef struct {
  Problem *problem;
  Model *model;
  const Settings *settings;
  const FactorKernels *kernels;
  Device *device;
  Link *link;
  Arena memory, device_memory;  // For `state`.
  Route routes[SIDES];
  NodeMemory pool;             // If it has bytes, the model's vectors lie there for now,
  Vectors own_vectors[SIDES];  // and these are its own.
  int64_t pooled_rows[SIDES];  // That this rank reads there from others. They count as sent.
  void *state;
  int64_t depot_size;  // Before the solver added to it.
  bool is_trial;       // Further runs will use the problem.
} Run;

typedef struct {
  Status (*start)(Run *run);
  Status (*iterate)(Run *run);
  // For a checkpoint, if the solver has learnt more than the model holds. `restore` follows `start`.
  Status (*save)(Run *run, Store *store, Arena *arena);
  Status (*restore)(Run *run, const Source *source, int iterations);
  bool keeps_to_own_rows;  // It writes no others, so ranks may have the vectors in common.
} Solver;

extern const Solver als_solver, ccd_plus_solver, ccd_solver, sgd_solver;

static inline const Blocks *run_blocks(const Run *run, Side side) {
  return &run->problem->shares[side].placed;
}

static inline View run_view(const Run *run, Side side, int block) {
  return model_view(run->model, side, &run_blocks(run, side)->blocks[block].matrix);
}

// The windows of the host's ratings that are the blocks.
static inline Windows run_windows(const Run *run, Side side) {
  return (Windows){&run->problem->shares[side].host, .most = run->problem->conveyor.block_entries};
}

static inline size_t run_real_bytes(const Run *run) { return real_bytes(run->model->design.precision); }

// Before the solver starts.
Status run_begin_sharing(Run *run, const Solver *solver);
// Not collective. Gives the model its own vectors back, with this rank's rows.
void run_leave_pool(Run *run);
Status run_share_all_items(Run *run);

// Hands this rank's rows of one side to the ranks that need them.
Status run_share(Run *run, Side side);

// Sets a device buffer of stride × stride to the Gram matrix of all of one side's factors, of which
// each rank adds its part by `bounds`.
Status model_gram(Job *job, const Model *model, Side side, const int64_t *bounds, double *gram);

static inline Status run_gram(Run *run, Side side, double *gram) {
  return model_gram(run->problem->job, run->model, side, run->problem->shares[side].bounds, gram);
}

// Fits the users that have any of `ratings`, which are weighed already, to the items as they are.
Status als_fold_in(Job *job, const Model *model, const Sparse *ratings);
