// Stochastic gradient descent. Each rank keeps its users, and the ranges of items pass round the ring of
// ranks, so no two ranks ever touch the same row. Within a rank, `dsgd` keeps its workers apart in the same
// way, and `sgd` lets them overlap without locks.
#include "comm/partition.h"
#include "core/random.h"
#include "factor/solvers/solver.h"

// On ratings of unit size. Without biases the factors are longer, as they carry the mean.
static const double FIRST_RATE = 0.25, UNBIASED_FIRST_RATE = 0.125;
// With fewer ratings than this, half precision would save no time worth having.
enum { COARSE_RATINGS = 1 << 22 };

// Returns each item's block. Every rank's range of items is cut into `blocks`.
static Status assign_blocks(Run *run, Arena *arena, int blocks, int32_t **block_of) {
  const Share *items = &run->problem->shares[ITEMS];
  int64_t *bounds = NEW(arena, int64_t, blocks + 1);
  *block_of = NEW(arena, int32_t, run->model->vectors[ITEMS].count);
  TRY(arena_status(arena));
  for (int rank = 0; rank < run->link->comm->size; rank++) {
    bounds_balance(items->counts, items->bounds[rank], items->bounds[rank + 1], blocks, bounds);
    for (int block = 0; block < blocks; block++)
      for (int64_t item = bounds[block]; item < bounds[block + 1]; item++)
        (*block_of)[item] = rank * blocks + block;
  }
  return NULL;
}

// Shuffles as it fills: the rating takes a random place among its user's in the cell, which start at `first`.
static void insert(const Entries *cells, int64_t first, int64_t end, uint64_t random, int32_t user,
                   int32_t item, float value) {
  int64_t at = first + (int64_t)((random >> 32) * (uint64_t)(end - first + 1) >> 32);
  entries_put(cells, end, cells, at);
  cells->rows[at] = user;
  cells->columns[at] = item;
  cells->values[at] = value;
}

// A worker's cells take the same stretch as its rows do in the matrix. `room` holds a number a block.
static void fill_cells(const Run *run, const int64_t rows[2], const int32_t *block_of, int blocks,
                       int64_t *starts, int64_t *room, const Entries *cells) {
  const Sparse *matrix = &run->problem->shares[USERS].host;
  int64_t begin = matrix->offsets[rows[0]], *next = memset(room, 0, blocks * sizeof *room);
  for (int64_t at = begin; at < matrix->offsets[rows[1]]; at++) next[block_of[matrix->indices[at]]]++;
  for (int block = 0; block < blocks; block++) {
    starts[block] = begin;
    begin += next[block];
    next[block] = starts[block];
  }
  for (int64_t row = rows[0]; row < rows[1]; row++) {
    int32_t user = matrix->first_row + (int32_t)row, present = -1;
    for (int64_t at = matrix->offsets[row], first = 0; at < matrix->offsets[row + 1]; at++) {
      int32_t item = matrix->indices[at], block = block_of[item];
      if (block != present) first = next[present = block];
      insert(cells, first, next[block]++,
             random_bits(run->problem->job->options.seed, RANDOM_ORDER, user, item), user, item,
             matrix->values[at]);
    }
  }
}

static Status make_cells(Run *run, Descent *descent) {
  SCOPED Arena scratch = {0};
  const Share *users = &run->problem->shares[USERS];
  const Sparse *matrix = &users->host;
  Arena *keeper = device_is_gpu(run->device) ? &scratch : &run->memory;
  int64_t workers = descent->grid.workers, blocks = descent->all_blocks, count = matrix->count;
  int32_t *block_of = NULL;
  int64_t *bounds = NEW(&scratch, int64_t, workers + 1),
          *room = NEW(&scratch, int64_t, workers * (blocks + 8));
  int64_t *starts = NEW(keeper, int64_t, workers * blocks + 1);
  Entries cells = {count, NEW(keeper, int32_t, count), NEW(keeper, int32_t, count), NEW(keeper, float, count),
                   NULL};
  TRY(arena_status(keeper));
  TRY(assign_blocks(run, &scratch, descent->grid.blocks, &block_of));
  bounds_balance(users->counts + matrix->first_row, 0, matrix->rows, (int)workers, bounds);
#pragma omp parallel for schedule(dynamic)
  for (int64_t worker = 0; worker < workers; worker++)
    fill_cells(run, bounds + worker, block_of, (int)blocks, starts + worker * blocks,
               room + worker * (blocks + 8), &cells);
  starts[workers * blocks] = count;
  descent->cell_starts = device_view(&run->device_memory, starts, workers * blocks + 1, sizeof *starts);
  descent->rows = device_view(&run->device_memory, cells.rows, count, sizeof(int32_t));
  descent->columns = device_view(&run->device_memory, cells.columns, count, sizeof(int32_t));
  descent->values = device_view(&run->device_memory, cells.values, count, sizeof(float));
  return arena_status(&run->device_memory);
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
  Comm *comm = run->link->comm;
  Descent *descent = run->state = NEW(&run->memory, Descent, 1);
  TRY(arena_status(&run->memory));
  View view = run_view(run, USERS);
  bool adaptive = isnan(run->settings->learning_rate), exclusive = run->settings->solver == SOLVER_DSGD;
  Grid grid = run->kernels->grid(run->device, &view, divide_up(view.other.count, comm->size), exclusive);
  int64_t blocks = grid.blocks;
  TRY(comm_reduce_integers(comm, &blocks, 1, COMM_MAX));
  *descent = (Descent){.users = view.own,
                       .items = view.other,
                       .objective = view.objective,
                       .grid = {grid.workers, (int)blocks},
                       .all_blocks = (int)blocks * comm->size,
                       .rate = !adaptive               ? run->settings->learning_rate
                               : view.objective.biased ? FIRST_RATE
                                                       : UNBIASED_FIRST_RATE,
                       .adaptive = adaptive,
                       .exclusive = exclusive,
                       .coarse = adaptive && !exclusive && view.ratings.count >= COARSE_RATINGS};
  TRY(make_paces(run, USERS, &descent->user_paces));
  TRY(make_paces(run, ITEMS, &descent->item_paces));
  TRY(make_shares(run, descent));
  return make_cells(run, descent);
}

static Status iterate(Run *run) {
  Descent *descent = run->state;
  const Comm *comm = run->link->comm;
  const int64_t *bounds = run->problem->shares[ITEMS].bounds;
  size_t size = run_real_bytes(run);
  for (int turn = 0; turn < comm->size; turn++) {
    int part = (comm->rank + turn) % comm->size;
    descent->first_block = part * descent->grid.blocks;
    descent->first_item = (int32_t)bounds[part];
    descent->end_item = (int32_t)bounds[part + 1];
    run->kernels->descend(run->device, descent);
    descent->pass++;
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
  const Descent *descent = run->state;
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
  Descent *descent = run->state;
  descent->pass = (uint32_t)iterations * run->link->comm->size;
  for (Side side = USERS; side < SIDES; side++)
    TRY(buffer_recall(source, run->device, PACE_NAMES[side], own_paces(run, side)));
  return NULL;
}

const Solver sgd_solver = {start, iterate, save, restore};
