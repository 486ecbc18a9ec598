// How the factors travel between the ranks.
#include "factor/solvers/solver.h"

// Held-out ratings may refer to rows past the known ones.
static Status mark_indices(const Sparse *ratings, int32_t count, uint8_t *is_needed) {
  if (!ratings->offsets) return NULL;
  SCOPED_WINDOWS Windows windows = {.matrix = ratings};
  while (windows_next(&windows))
    for (int64_t at = 0; at < windows.part.count; at++)
      if (windows.part.indices[at] < count) is_needed[windows.part.indices[at]] = 1;
  return windows_status(&windows);
}

Status run_plan_routes(Run *run) {
  const Problem *problem = run->problem;
  for (Side side = USERS; side < SIDES; side++) {
    SCOPED Arena scratch = {0};
    const Vectors *vectors = &run->model->vectors[side];
    uint8_t *is_needed = NEW(&scratch, uint8_t, vectors->count);
    TRY(arena_status(&scratch));
    if (run->link->comm->size > 1) TRY(mark_indices(&problem->shares[!side].host, vectors->count, is_needed));
    if (run->link->comm->size > 1 && side == ITEMS)
      TRY(mark_indices(&problem->test.host, vectors->count, is_needed));
    TRY(route_plan(run->link, &run->memory, &run->device_memory, problem->shares[side].bounds, is_needed,
                   vectors->stride * run_real_bytes(run), &run->routes[side]));
  }
  return NULL;
}

static Status share_by(Run *run, Side side, const Route *route) {
  const Vectors *vectors = &run->model->vectors[side];
  TRY(route_share(route, vectors->values, vectors->stride * run_real_bytes(run)));
  return run->model->design.no_bias ? NULL : route_share(route, vectors->biases, run_real_bytes(run));
}

Status run_share(Run *run, Side side) { return share_by(run, side, &run->routes[side]); }

Status run_share_all(Run *run, Side side) {
  if (run->routes[side].is_whole) return NULL;
  return share_by(run, side, &(Route){run->link, run->routes[side].bounds, .is_whole = true});
}
