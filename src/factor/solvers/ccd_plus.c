// CCD++: the model is a sum of rank-one components, and each in turn is fitted to what the others leave.
// The user biases times a column of ones are a component too, and so are the item biases.
//
// The residuals are kept by rows and by columns. They always lack the last component fitted: the sweep that
// fits the next one takes that out on its way, so a component costs one pass over each copy.
#include "factor/solvers/bands.h"
#include "factor/solvers/solver.h"

enum { BIAS_COMPONENTS = 2 };

// One block's ratings in bands.
typedef struct {
  Bands bands;
  void *residuals;
  Load load;
} Banded;

typedef struct {
  Banded *blocks;
  void *fits;
  void **columns;  // By component: the user biases', the item biases', then the factors'.
  void *before;    // The present component's column before it was fitted.
  void *last;      // The last component's column.
} Half;

typedef struct {
  Half halves[SIDES];
} State;

static Status start_columns(Run *run, Side side, Half *half) {
  SCOPED Arena scratch = {0};
  const Vectors *vectors = &run->model->vectors[side];
  size_t size = run_real_bytes(run);
  void *ones = arena_allocate(&scratch, vectors->count, size);
  half->columns = NEW(&run->memory, void *, BIAS_COMPONENTS + vectors->width);
  TRY(status_first(arena_status(&scratch), arena_status(&run->memory)));
  for (int i = 0; i < BIAS_COMPONENTS + vectors->width; i++)
    half->columns[i] =
        i == (int)side ? vectors->biases : arena_allocate(&run->device_memory, vectors->count, size);
  half->before = arena_allocate(&run->device_memory, vectors->count, size);
  half->last = arena_allocate(&run->device_memory, vectors->count, size);
  TRY(arena_status(&run->device_memory));
  for (int32_t i = 0; i < vectors->count; i++) real_set(run->model->design.precision, ones, i, 1);
  device_upload(run->device, half->columns[!side], 0, ones, vectors->count * size);
  for (int k = 0; k < vectors->width; k++)
    run->kernels->copy_column(run->device, vectors, k, half->columns[BIAS_COMPONENTS + k], false);
  return NULL;
}

// The items' ratings are on the device only for this: the bands take their place.
static Status find_residuals(Run *run, Side side, int block, const Sparse *host, void *residuals) {
  SCOPED Arena memory = {.device = run->device};
  if (side == USERS) TRY(blocks_bring(run_blocks(run, side), block));
  View view = run_view(run, side, block);
  void *found =
      device_is_gpu(run->device) ? arena_allocate(&memory, host->count, run_real_bytes(run)) : residuals;
  if (side == ITEMS) TRY(matrix_place(&memory, host, &view.ratings));
  TRY(arena_status(&memory));
  run->kernels->compare(run->device, &view, found, run->model->sums);
  return device_download(run->device, residuals, found, 0,
                         found == residuals ? 0 : host->count * run_real_bytes(run));
}

static Status start_block(Run *run, Side side, int block, const Sparse *host, Banded *banded) {
  SCOPED Arena scratch = {0};
  Conveyor *conveyor = &run->problem->conveyor;
  Arena *keeper = conveyor_copies(conveyor) ? &scratch : &run->memory, *memory = &run->device_memory;
  void *residuals = arena_allocate(&scratch, host->count, run_real_bytes(run)), *in_bands = NULL;
  TRY(arena_status(&scratch));
  TRY(find_residuals(run, side, block, host, residuals));
  Bands made, *bands = &banded->bands;
  TRY(bands_create(keeper, host, run->model->vectors[!side].count, run->kernels->band_width(run->device),
                   run->model->design.precision, residuals, &made, &in_bands));
  *bands = made;
  int64_t places = made.groups * GROUP_SIZE;
  TRY(conveyor_put(conveyor, memory, &banded->load, &banded->residuals, in_bands,
                   places * (int64_t)run_real_bytes(run)));
  TRY(conveyor_put(conveyor, memory, &banded->load, &bands->indices, made.indices,
                   places * band_index_bytes(made.width)));
  TRY(conveyor_put(conveyor, memory, &banded->load, &bands->rows, made.rows,
                   made.groups * (int64_t)sizeof *made.rows));
  return conveyor_put(conveyor, memory, &banded->load, &bands->starts, made.starts,
                      (made.count + 1) * (int64_t)sizeof *made.starts);
}

static Status start_residuals(Run *run, Side side, Half *half) {
  half->blocks = NEW(&run->memory, Banded, run_blocks(run, side)->count);
  half->fits = arena_allocate(&run->device_memory, 2 * run_blocks(run, side)->most_rows, run_real_bytes(run));
  TRY(status_first(arena_status(&run->memory), arena_status(&run->device_memory)));
  SCOPED_WINDOWS Windows windows = run_windows(run, side);
  for (int i = 0; windows_next(&windows); i++)
    TRY(start_block(run, side, i, &windows.part, &half->blocks[i]));
  return windows_status(&windows);
}

static Status start(Run *run) {
  State *state = run->state = NEW(&run->memory, State, 1);
  TRY(arena_status(&run->memory));
  TRY(start_residuals(run, ITEMS, &state->halves[ITEMS]));
  if (!run->is_trial) {
    Sparse *columns = &run->problem->shares[ITEMS].host;
    if (columns->rack) rack_release(columns->rack);
    arena_release(&run->problem->column_memory, columns->indices);
    arena_release(&run->problem->column_memory, columns->values);
  }
  TRY(start_residuals(run, USERS, &state->halves[USERS]));
  for (Side side = USERS; side < SIDES; side++) TRY(start_columns(run, side, &state->halves[side]));
  return NULL;
}

static Status sweep(Run *run, int component, Side side, bool shifts) {
  const State *state = run->state;
  const Half *own = &state->halves[side], *other = &state->halves[!side];
  Objective objective = model_objective(run->model);
  bool is_bias = component < BIAS_COMPONENTS, fits = !is_bias || component == (int)side;
  RankOne step = {.other_count = run->model->vectors[!side].count,

                  .fits = own->fits,
                  .shifts = shifts,
                  .removed = {own->last, other->last},
                  .restored = {own->before, other->before},
                  .other = other->columns[component],
                  .own = fits ? own->columns[component] : NULL,
                  .lambda = is_bias ? objective.bias_lambda : objective.lambda,
                  .by_count = objective.by_count};
  const Blocks *blocks = run_blocks(run, side);
  for (int i = 0; i < blocks->count; i++) {
    const Banded *banded = &own->blocks[i];
    TRY(conveyor_bring(blocks->conveyor, &banded->load, i + 1 < blocks->count ? &banded[1].load : NULL));
    step.ratings = blocks->blocks[i].matrix;
    step.bands = banded->bands;
    step.residuals = banded->residuals;
    run->kernels->rank_one(run->device, &step);
    if (shifts) TRY(conveyor_keep(blocks->conveyor, &banded->load));
  }
  return fits ? route_share(&run->routes[side], step.own, run_real_bytes(run)) : NULL;
}

static void copy_columns(Run *run, int component, bool fitted) {
  const State *state = run->state;
  for (Side side = USERS; side < SIDES; side++) {
    const Half *half = &state->halves[side];
    const Vectors *vectors = &run->model->vectors[side];
    device_copy(run->device, fitted ? half->last : half->before, half->columns[component],
                vectors->count * run_real_bytes(run));
    if (fitted && component >= BIAS_COMPONENTS)
      run->kernels->copy_column(run->device, vectors, component - BIAS_COMPONENTS, half->columns[component],
                                true);
  }
}

static Status iterate(Run *run) {
  const Design *design = &run->model->design;
  for (int component = design->no_bias ? BIAS_COMPONENTS : 0; component < BIAS_COMPONENTS + design->factors;
       component++) {
    copy_columns(run, component, false);
    for (int inner = 0; inner < (component < BIAS_COMPONENTS ? 1 : run->settings->inner_iterations); inner++)
      for (Side side = USERS; side < SIDES; side++) TRY(sweep(run, component, side, inner == 0));
    copy_columns(run, component, true);
  }
  return NULL;
}

const Solver ccd_plus_solver = {.start = start, .iterate = iterate};
