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

static void copy_rows(const Run *run, const Vectors *to, const Vectors *from, int64_t first, int64_t end) {
  size_t size = run_real_bytes(run), row_bytes = from->stride * size;
  memcpy((char *)to->values + first * row_bytes, (char *)from->values + first * row_bytes,
         (end - first) * row_bytes);
  memcpy((char *)to->biases + first * size, (char *)from->biases + first * size, (end - first) * size);
}

// On CPUs, the ranks of a node work on one copy of the factors: that spares the copying, and their common
// cache.
static Status join_pool(Run *run) {
  Comm *comm = run->link->comm;
  Vectors *vectors = run->model->vectors;
  size_t total = 0, starts[SIDES][2], size = run_real_bytes(run);
  for (Side side = USERS; side < SIDES; side++) {
    starts[side][0] = workspace_part(&total, size * vectors[side].count * vectors[side].stride);
    starts[side][1] = workspace_part(&total, size * vectors[side].count);
  }
  TRY(node_memory_open(comm, total, &run->pool));
  for (Side side = USERS; run->pool.bytes && side < SIDES; side++) {
    const int64_t *bounds = run->problem->shares[side].bounds + comm->rank;
    run->own_vectors[side] = vectors[side];
    vectors[side].values = (char *)run->pool.bytes + starts[side][0];
    vectors[side].biases = (char *)run->pool.bytes + starts[side][1];
    copy_rows(run, &vectors[side], &run->own_vectors[side], bounds[0], bounds[1]);
  }
  return NULL;
}

void run_leave_pool(Run *run) {
  for (Side side = USERS; run->pool.bytes && side < SIDES; side++) {
    const int64_t *bounds = run->problem->shares[side].bounds + run->link->comm->rank;
    copy_rows(run, &run->own_vectors[side], &run->model->vectors[side], bounds[0], bounds[1]);
    run->model->vectors[side] = run->own_vectors[side];
  }
  node_memory_close(&run->pool);
}

static Status plan_route(Run *run, Side side) {
  SCOPED Arena scratch = {0};
  Comm *comm = run->link->comm;
  const Problem *problem = run->problem;
  const int64_t *bounds = problem->shares[side].bounds;
  const Vectors *vectors = &run->model->vectors[side];
  uint8_t *is_needed = NEW(&scratch, uint8_t, vectors->count);
  int *nodes = NULL;
  TRY(comm_gather(comm, &scratch, &comm->node, sizeof comm->node, (void **)&nodes));
  if (comm->size > 1) {
    TRY(mark_indices(&problem->shares[!side].host, vectors->count, is_needed));
    if (side == ITEMS) TRY(mark_indices(&problem->test.host, vectors->count, is_needed));
  }
  for (int rank = 0; run->pool.bytes && rank < comm->size; rank++)
    for (int64_t row = bounds[rank];
         nodes[rank] == comm->node && rank != comm->rank && row < bounds[rank + 1]; row++) {
      run->pooled_rows[side] += is_needed[row];
      is_needed[row] = 0;
    }
  return route_plan(run->link, &run->memory, &run->device_memory, bounds, is_needed,
                    vectors->stride * run_real_bytes(run), &run->routes[side]);
}

Status run_begin_sharing(Run *run, const Solver *solver) {
  bool pools = solver->keeps_to_own_rows && !device_is_gpu(run->device);
  if (pools) TRY(join_pool(run));
  for (Side side = USERS; side < SIDES; side++) TRY(plan_route(run, side));
  return pools ? run_share(run, ITEMS) : NULL;
}

static Status share_by(Run *run, Side side, const Route *route) {
  const Vectors *vectors = &run->model->vectors[side];
  TRY(route_share(route, vectors->values, vectors->stride * run_real_bytes(run)));
  return run->model->design.no_bias ? NULL : route_share(route, vectors->biases, run_real_bytes(run));
}

Status run_share(Run *run, Side side) {
  const Route *route = &run->routes[side];
  int64_t reals = run->model->vectors[side].stride + !run->model->design.no_bias;
  if (!route->is_whole)
    run->link->comm->bytes_sent += run->pooled_rows[side] * reals * (int64_t)run_real_bytes(run);
  return share_by(run, side, route);
}

Status run_share_all_items(Run *run) {
  return share_by(run, ITEMS, &(Route){run->link, run->routes[ITEMS].bounds, .is_whole = true});
}
