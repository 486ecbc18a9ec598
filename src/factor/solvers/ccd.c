// Cyclic coordinate descent: each user's bias and factors one at a time, then each item's.
#include "factor/solvers/solver.h"

static Status start(Run *run) {
  Problem *problem = run->problem;
  Share *shares = problem->shares;
  for (Side side = USERS; side < SIDES; side++)
    TRY(matrix_schedule(&problem->device_memory, &shares[side].host, INT32_MAX, &shares[side].placed));
  run->state = arena_allocate(&run->device_memory, larger(shares[USERS].host.count, shares[ITEMS].host.count),
                              run_real_bytes(run));
  return arena_status(&run->device_memory);
}

static Status iterate(Run *run) {
  void *residuals = run->state;
  for (Side side = USERS; side < SIDES; side++) {
    View view = run_view(run, side);
    run->kernels->compare(run->device, &view, residuals, run->model->sums);
    run->kernels->coordinates(run->device, &view, residuals);
    TRY(run_share(run, side));
  }
  return NULL;
}

const Solver ccd_solver = {.start = start, .iterate = iterate};
