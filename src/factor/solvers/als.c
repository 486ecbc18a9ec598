// Alternating least squares: with the items fixed, each user is a small linear problem, and so the reverse.
#include "factor/solvers/solver.h"

#include "comm/partition.h"

// The other side is about to move, so solving a row more exactly buys nothing. Without biases the mean
// makes up most of a gradient, and the rest needs a closer look.
static const double TOLERANCE = 0.1, UNBIASED_TOLERANCE = 0.01, EXACT_TOLERANCE = 1e-6;
enum { STEP_LIMIT = 12 };

// Half precision disturbs a prediction by about 1e-3 of the ratings' spread, which any real penalty
// drowns. A confidence has to leave its root and its reciprocal well within that format's range.
static bool may_be_coarse(const Run *run) {
  const double least_lambda = 1e-3, confidence_range = 1024, greatest_target = 3e4;
  const Problem *problem = run->problem;
  Objective objective = model_objective(run->model);
  if (objective.implicit)
    return problem->values.lowest >= 1 / confidence_range && problem->values.highest <= confidence_range;
  double rows = (double)larger(problem->shares[USERS].active, problem->shares[ITEMS].active);
  return objective.lambda * (objective.by_count ? 1 : rows / (double)problem->count) >= least_lambda &&
         objective.highest - objective.lowest <= greatest_target;
}

Status model_gram(Job *job, const Model *model, Side side, const int64_t *bounds, double *gram) {
  const Vectors *vectors = &model->vectors[side];
  int32_t first = (int32_t)bounds[job->comm.rank], end = (int32_t)bounds[job->comm.rank + 1];
  factor_kernels(&job->device, model->design.precision)
      ->gram(&job->device, vectors, first, end - first, gram);
  return job->comm.size > 1 ? link_sum(&job->link, gram, (int64_t)vectors->stride * vectors->stride) : NULL;
}

static double *allocate_gram(Arena *arena, const Model *model) {
  int64_t stride = model->vectors[USERS].stride;
  return model->design.implicit ? NEW(arena, double, stride *stride) : NULL;
}

static Status start(Run *run) {
  Problem *problem = run->problem;
  for (Side side = USERS; side < SIDES; side++)
    for (int i = 0; i < run_blocks(run, side)->count; i++) {
      Block *block = &run_blocks(run, side)->blocks[i];
      View view = run_view(run, side, i);
      TRY(matrix_schedule(&problem->device_memory, &block->host,
                          run->kernels->segment_limit(run->device, &view), &block->matrix));
    }
  run->state = allocate_gram(&run->device_memory, run->model);
  return arena_status(&run->device_memory);
}

static Status iterate(Run *run) {
  double *gram = run->state;
  double tolerance = run->model->design.no_bias && !gram ? UNBIASED_TOLERANCE : TOLERANCE;
  for (Side side = USERS; side < SIDES; side++) {
    if (gram) TRY(run_gram(run, !side, gram));
    for (int i = 0; i < run_blocks(run, side)->count; i++) {
      TRY(blocks_bring(run_blocks(run, side), i));
      run->kernels->solve(run->device,
                          &(Solve){run_view(run, side, i), gram, tolerance, STEP_LIMIT, may_be_coarse(run)});
    }
    TRY(run_share(run, side));
  }
  return NULL;
}

const Solver als_solver = {.start = start, .iterate = iterate, .keeps_to_own_rows = true};

Status als_fold_in(Job *job, const Model *model, const Sparse *ratings) {
  SCOPED Arena scratch = {0};
  SCOPED Arena memory = {.device = &job->device};
  const FactorKernels *kernels = factor_kernels(&job->device, model->design.precision);
  Matrix placed;
  TRY(matrix_place(&memory, ratings, &placed));
  View view = model_view(model, USERS, &placed);
  double *gram = allocate_gram(&memory, model);
  TRY(matrix_schedule(&memory, ratings, kernels->segment_limit(&job->device, &view), &view.ratings));
  int64_t *bounds = NULL;
  TRY(bounds_even(&scratch, view.other.count, job->comm.size, &bounds));
  if (gram) TRY(model_gram(job, model, ITEMS, bounds, gram));
  kernels->solve(&job->device, &(Solve){view, gram, EXACT_TOLERANCE, 4 * view.own.stride, false});
  return device_finish(&job->device);
}
