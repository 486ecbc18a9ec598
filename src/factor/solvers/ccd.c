// Cyclic coordinate descent: each user's bias and factors one at a time, then each item's.
#include "factor/solvers/solver.h"

static Status start(Run *run) {
  for (Side side = USERS; side < SIDES; side++) {
    const Blocks *blocks = run_blocks(run, side);
    for (Block *block = blocks->blocks; block < blocks->blocks + blocks->count; block++)
      TRY(matrix_schedule(&run->problem->device_memory, &block->host, INT32_MAX, &block->matrix));
  }
  run->state = arena_allocate(
      &run->device_memory, larger(run_blocks(run, USERS)->most_entries, run_blocks(run, ITEMS)->most_entries),
      run_real_bytes(run));
  return arena_status(&run->device_memory);
}

static Status iterate(Run *run) {
  void *residuals = run->state;
  for (Side side = USERS; side < SIDES; side++) {
    for (int i = 0; i < run_blocks(run, side)->count; i++) {
      TRY(blocks_bring(run_blocks(run, side), i));
      View view = run_view(run, side, i);
      run->kernels->compare(run->device, &view, residuals, run->model->sums);
      run->kernels->coordinates(run->device, &view, residuals);
    }
    TRY(run_share(run, side));
  }
  return NULL;
}

const Solver ccd_solver = {.start = start, .iterate = iterate, .keeps_to_own_rows = true};
