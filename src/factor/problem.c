#include "factor/problem.h"

#include "comm/partition.h"

static Status count_ratings(Problem *problem, const Sparse *matrix) {
  Comm *comm = &problem->job->comm;
  Share *users = &problem->shares[USERS], *items = &problem->shares[ITEMS];
  int32_t columns = problem->labels.column_names.count;
  items->counts = NEW(&problem->memory, int64_t, columns);
  users->counts = NEW(&problem->memory, int64_t, problem->labels.row_names.count);
  TRY(arena_status(&problem->memory));
  for (int32_t row = 0; row < matrix->rows; row++)
    users->counts[matrix->first_row + row] = matrix->offsets[row + 1] - matrix->offsets[row];
  TRY(comm_share(comm, users->counts, problem->labels.bounds, sizeof(int64_t)));
  SCOPED_WINDOWS Windows windows = {.matrix = matrix};
  while (windows_next(&windows))
    TRY(numbers_count(windows.part.indices, windows.part.count, columns, items->counts));
  TRY(windows_status(&windows));
  TRY(comm_reduce_integers(comm, items->counts, columns, COMM_SUM));
  for (Side side = USERS; side < SIDES; side++) {
    Share *share = &problem->shares[side];
    share->active = 0;
    for (int32_t i = 0; i < side_names(&problem->labels, side)->count; i++)
      share->active += share->counts[i] > 0;
  }
  return NULL;
}

static Status balance(Problem *problem, const int64_t *counts, int32_t rows, int64_t **bounds) {
  *bounds = NEW(&problem->memory, int64_t, problem->job->comm.size + 1);
  TRY(arena_status(&problem->memory));
  bounds_balance(counts, 0, rows, problem->job->comm.size, *bounds);
  return NULL;
}

// Leaves out the names without ratings, and brings in the earlier model's.
static Status relabel(Problem *problem, const Dataset *ratings, const Labels *earlier) {
  SCOPED Arena scratch = {0};
  Labels *labels = &problem->labels;
  for (Side side = USERS; side < SIDES; side++) {
    Names *names = side == USERS ? &labels->row_names : &labels->column_names;
    TRY(names_select(&problem->memory, side_names(&ratings->labels, side), problem->shares[side].counts,
                     names));
    Names active = *names;
    if (earlier) TRY(names_unite(&problem->memory, &active, side_names(earlier, side), names));
  }
  int32_t *numbers = NULL;
  int64_t *counts = NEW(&scratch, int64_t, labels->row_names.count);
  TRY(names_match(&scratch, &ratings->labels.row_names, &labels->row_names, &numbers));
  for (int32_t i = 0; i < ratings->labels.row_names.count; i++)
    if (numbers[i] < labels->row_names.count) counts[numbers[i]] = problem->shares[USERS].counts[i];
  TRY(balance(problem, counts, labels->row_names.count, &labels->bounds));
  return dataset_align(&problem->job->comm, &problem->memory, &ratings->matrix, &ratings->labels, labels,
                       UNKNOWNS_NONE, &problem->shares[USERS].host);
}

static Status weigh(const Design *design, const Sparse *counts) {
  SCOPED_WINDOWS Windows windows = {.matrix = counts};
  while (windows_next(&windows)) {
    model_weigh(design, &windows.part);
    TRY(windows_keep_values(&windows));
  }
  return windows_status(&windows);
}

static int copies_of(const Settings *settings) {
  return 1 + (settings->patience != UNSET) + (settings->solver == SOLVER_CCD_PLUS);
}

// One more copy is for the kernels.
int64_t training_bytes(const Settings *settings, const Labels *labels) {
  return model_bytes(&settings->design, labels, copies_of(settings) + 1);
}

// The factors stay on the device. The ratings do if they fit beside them, and otherwise pass through in
// blocks.
static Status plan_conveyor(Problem *problem, const Settings *settings) {
  enum { RATING_BYTES = 24 };
  Job *job = problem->job;
  const Design *design = &settings->design;
  int64_t rows = (int64_t)problem->labels.row_names.count + problem->labels.column_names.count;
  int64_t needed = model_bytes(design, &problem->labels, copies_of(settings));
  int64_t present = job_device_bytes(job), shortfall = needed - present;
  if (shortfall > 0)
    return FAIL(
        "out of %s memory: %d factors for %lld users and items need %.3g GB on each rank, which has %.3g GB",
        device_is_gpu(&job->device) ? "device" : "host", design->factors, (long long)rows,
        (double)needed / 1e9, (double)present / 1e9);
  // A fifth of what is left is for the kernels' own work. No array takes over half of a rating's bytes.
  int64_t usable = smaller(-shortfall / 5 * 4, 2 * (int64_t)job->device.buffer_limit);
  int64_t room = larger(1, usable / RATING_BYTES), overflows = problem->count / job->comm.size > room;
  TRY(comm_reduce_integers(&job->comm, &overflows, 1, COMM_MAX));
  problem->conveyor =
      conveyor_make(&job->device, overflows || problem->shares[USERS].host.rack ? problem->depot : NULL,
                    smaller(window_entries(problem->depot), divide_up(room, 2)));
  if (problem->conveyor.depot)
    job_say(job, "the ratings outgrow memory, and pass through it in blocks from %s", problem->depot->folder);
  return NULL;
}

static Status place(Problem *problem, Side side, const Settings *settings) {
  bool by_count = settings->design.penalty == PENALTY_WEIGHTED;
  Share *share = &problem->shares[side];
  int32_t count = side_names(&problem->labels, side)->count;
  float *weights = NEW(&problem->memory, float, count);
  TRY(arena_status(&problem->memory));
  for (int32_t i = 0; i < count; i++)
    weights[i] = by_count ? (float)share->counts[i] : (float)(share->counts[i] > 0);
  share->weights = device_view(&problem->device_memory, weights, count, sizeof *weights);
  if (!share->host.offsets) return arena_status(&problem->device_memory);
  return blocks_create(&problem->conveyor, &problem->memory, &problem->device_memory, &share->host,
                       side == USERS || settings->solver != SOLVER_CCD_PLUS, &share->placed);
}

Status problem_create(Problem *problem, Job *job, Depot *depot, const Settings *settings, Arena *arena,
                      Dataset *ratings, const Labels *earlier) {
  *problem = (Problem){.job = job,
                       .depot = depot,
                       .device_memory = {.device = &job->device},
                       .labels = ratings->labels,
                       .count = ratings->count};
  Share *users = &problem->shares[USERS], *items = &problem->shares[ITEMS];
  users->host = ratings->matrix;
  TRY(count_ratings(problem, &users->host));
  if (earlier || users->active < problem->labels.row_names.count ||
      items->active < problem->labels.column_names.count) {
    TRY(relabel(problem, ratings, earlier));
    shelf_release(arena, &ratings->matrix);
    TRY(count_ratings(problem, &users->host));
  }
  users->host.times = NULL;
  users->bounds = problem->labels.bounds;
  TRY(balance(problem, items->counts, problem->labels.column_names.count, &items->bounds));
  TRY(plan_conveyor(problem, settings));
  if (settings->design.implicit) TRY(weigh(&settings->design, &users->host));
  TRY(dataset_summarize(&job->comm, &users->host, &problem->values));
  if (!is_stochastic(settings))
    TRY(dataset_transpose(&job->comm, &problem->column_memory, &users->host, items->counts, items->bounds,
                          &items->host));
  for (Side side = USERS; side < SIDES; side++) TRY(place(problem, side, settings));
  return NULL;
}

Status problem_add_test(Problem *problem, const Dataset *ratings) {
  TestSet *test = &problem->test;
  test->count = ratings->count;
  TRY(dataset_align(&problem->job->comm, &problem->memory, &ratings->matrix, &ratings->labels,
                    &problem->labels, UNKNOWNS_KEPT, &test->host));
  test->conveyor =
      conveyor_make(&problem->job->device, test->host.rack ? problem->depot : problem->conveyor.depot,
                    smaller(problem->conveyor.block_entries, window_entries(problem->depot)));
  return blocks_create(&test->conveyor, &problem->memory, &problem->device_memory, &test->host, true,
                       &test->placed);
}

void problem_free(Problem *problem) {
  conveyor_close(&problem->conveyor);
  conveyor_close(&problem->test.conveyor);
  arena_free(&problem->device_memory);
  arena_free(&problem->column_memory);
  arena_free(&problem->memory);
}

// The length of the row that a typical rating is in: the geometric mean over the ratings.
static double typical_length(const Problem *problem, Side side) {
  const int64_t *counts = problem->shares[side].counts;
  double sum = 0;
  for (int32_t i = 0; i < side_names(&problem->labels, side)->count; i++)
    if (counts[i] > 1) sum += (double)counts[i] * log((double)counts[i]);
  return exp(sum / (double)problem->count);
}

// The penalty should silence the components that noise alone would give. The largest of those grows with
// the noise and with the roots of the row and column lengths. The factors were fitted on real data.
static void choose_lambda(const Problem *problem, Design *design) {
  const double weighted_factor = 0.62, plain_factor = 0.55, implicit_factor = 0.3;
  double user = sqrt(typical_length(problem, USERS)), item = sqrt(typical_length(problem, ITEMS));
  double per_size = design->implicit                      ? implicit_factor * (user + item)
                    : design->penalty == PENALTY_WEIGHTED ? weighted_factor * (1 / user + 1 / item)
                                                          : plain_factor * (user + item);
  design->lambda = per_size * (design->implicit ? problem->values.mean : problem->values.deviation);
  // Factors grow with the root of the ratings' scale, and biases with the scale itself. So one lambda
  // suits both only near a deviation of 1.
  bool near_one = problem->values.deviation >= 0.5 && problem->values.deviation <= 2;
  design->bias_lambda = design->no_bias || near_one ? design->lambda : per_size;
}

Model problem_model(const Problem *problem, const Design *design) {
  const double least_unit = 1e-30;
  Model model = {.design = *design, .labels = problem->labels, .trained = problem->shares[USERS].host};
  if (isnan(design->lambda)) choose_lambda(problem, &model.design);
  double size = design->no_bias || problem->values.deviation == 0
                    ? hypot(problem->values.mean, problem->values.deviation)
                    : problem->values.deviation;
  double density = (double)problem->count / model.labels.row_names.count / model.labels.column_names.count;
  model.scale = design->implicit ? (Scale){density, 1, 0, 1}
                                 : (Scale){problem->values.mean, size > 0 ? fmax(least_unit, size) : 1,
                                           problem->values.lowest, problem->values.highest};
  return model;
}
