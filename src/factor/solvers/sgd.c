// Stochastic gradient descent. Each rank keeps its users, and the ranges of items pass round the ring of
// ranks, so no two ranks ever touch the same row. Within a rank, `dsgd` keeps its workers apart in the same
// way, and `sgd` lets them overlap without locks.
#include "factor/solvers/cells.h"

// On ratings of unit size. Without biases the factors are longer, as they carry the mean.
static const double FIRST_RATE = 0.25, UNBIASED_FIRST_RATE = 0.125;
// With fewer ratings than this, half precision would save no time worth having.
enum { COARSE_RATINGS = 1 << 22 };

typedef struct {
  Descent descent;
  Cells *cells;  // By range of items, then by block of users.
} State;

static Status make_cells(Run *run, State *state, bool exclusive) {
  int ranks = run->link->comm->size, count = run_blocks(run, USERS)->count;
  state->cells = NEW(&run->memory, Cells, (int64_t)ranks * count);
  TRY(arena_status(&run->memory));
  SCOPED_WINDOWS Windows windows = run_windows(run, USERS);
  for (int i = 0; windows_next(&windows); i++) {
    View view = run_view(run, USERS, i);
    Grid grid = run->kernels->grid(run->device, &view, divide_up(view.other.count, ranks), exclusive);
    TRY(cells_create(run, &windows.part, grid, state->cells + i, count));
  }
  return windows_status(&windows);
}

// A Pace is two reals. Every update applies the penalty, so a plain one is spread over the row's ratings.
static Status make_paces(Run *run, Side side, void **paces) {
  const Design *design = &run->model->design;
  int64_t count = run->model->vectors[side].count;
  void *host = arena_allocate(&run->memory, 2 * count, run_real_bytes(run));
  TRY(arena_status(&run->memory));
  for (int64_t i = 0; i < count; i++)
    real_set(design->precision, host, 2 * i + 1,
             design->penalty == PENALTY_WEIGHTED
                 ? 1
                 : 1 / (double)larger(1, run->problem->shares[side].counts[i]));
  *paces = device_view(&run->device_memory, host, 2 * count, run_real_bytes(run));
  return arena_status(&run->device_memory);
}

static Status make_shares(Run *run, Descent *descent) {
  const Share *items = &run->problem->shares[ITEMS];
  float *shares = NEW(&run->memory, float, descent->items.count);
  TRY(arena_status(&run->memory));
  for (int32_t i = 0; i < descent->items.count; i++)
    shares[i] = (float)((double)items->counts[i] * run->link->comm->size / (double)run->problem->count);
  descent->item_shares = device_view(&run->device_memory, shares, descent->items.count, sizeof *shares);
  return arena_status(&run->device_memory);
}

static Status start(Run *run) {
  State *state = run->state = NEW(&run->memory, State, 1);
  TRY(arena_status(&run->memory));
  Descent *descent = &state->descent;
  View view = run_view(run, USERS, 0);
  bool adaptive = isnan(run->settings->learning_rate), exclusive = run->settings->solver == SOLVER_DSGD;
  *descent =
      (Descent){.users = view.own,
                .items = view.other,
                .objective = view.objective,
                .rate = !adaptive               ? run->settings->learning_rate
                        : view.objective.biased ? FIRST_RATE
                                                : UNBIASED_FIRST_RATE,
                .adaptive = adaptive,
                .exclusive = exclusive,
                .coarse = adaptive && !exclusive && run->problem->shares[USERS].host.count >= COARSE_RATINGS};
  TRY(make_paces(run, USERS, &descent->user_paces));
  TRY(make_paces(run, ITEMS, &descent->item_paces));
  TRY(make_shares(run, descent));
  return make_cells(run, state, exclusive);
}

static Status descend_range(Run *run, int part) {
  State *state = run->state;
  Descent *descent = &state->descent;
  const Blocks *blocks = run_blocks(run, USERS);
  descent->first_item = (int32_t)run->problem->shares[ITEMS].bounds[part];
  descent->end_item = (int32_t)run->problem->shares[ITEMS].bounds[part + 1];
  for (int i = 0; i < blocks->count; i++, descent->pass++) {
    const Cells *cells = &state->cells[part * blocks->count + i];
    TRY(conveyor_bring(blocks->conveyor, &cells->load, i + 1 < blocks->count ? &cells[1].load : NULL));
    descent->grid = cells->grid;

    descent->cell_starts = cells->starts;
    descent->rows = cells->rows;
    descent->columns = cells->columns;
    descent->values = cells->values;
    run->kernels->descend(run->device, descent);
  }
  return NULL;
}

static Status iterate(Run *run) {
  const Descent *descent = &((State *)run->state)->descent;
  const Comm *comm = run->link->comm;
  const int64_t *bounds = run->problem->shares[ITEMS].bounds;
  size_t size = run_real_bytes(run);
  for (int turn = 0; turn < comm->size; turn++) {
    int part = (comm->rank + turn) % comm->size;
    TRY(descend_range(run, part));
    TRY(link_rotate(run->link, descent->items.values, bounds, descent->items.stride * size, part));
    TRY(link_rotate(run->link, descent->items.biases, bounds, size, part));
    TRY(link_rotate(run->link, descent->item_paces, bounds, 2 * size, part));
  }
  // Every range of items is back with its owner.
  TRY(run_share(run, USERS));
  return run_share(run, ITEMS);
}

static const char *const PACE_NAMES[] = {"user_paces", "item_paces"};

// Between iterations, a row's pace is right on the rank that owns the row.
static Slab own_paces(const Run *run, Side side) {
  const Descent *descent = &((State *)run->state)->descent;
  const int64_t *bounds = run->problem->shares[side].bounds + run->link->comm->rank;
  char *paces = side == USERS ? descent->user_paces : descent->item_paces;
  return (Slab){stored_real(run->model->design.precision),
                run->model->vectors[side].count,
                2,
                bounds[0],
                bounds[1] - bounds[0],
                paces + 2 * bounds[0] * run_real_bytes(run)};
}

static Status save(Run *run, Store *store, Arena *arena) {
  for (Side side = USERS; side < SIDES; side++)
    TRY(buffer_store(store, arena, run->device, PACE_NAMES[side], own_paces(run, side)));
  return NULL;
}

static Status restore(Run *run, const Source *source, int iterations) {
  ((State *)run->state)->descent.pass =
      (uint32_t)iterations * run->link->comm->size * run_blocks(run, USERS)->count;
  for (Side side = USERS; side < SIDES; side++)
    TRY(buffer_recall(source, run->device, PACE_NAMES[side], own_paces(run, side)));
  return NULL;
}

const Solver sgd_solver = {start, iterate, save, .restore = restore};
