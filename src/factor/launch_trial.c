#include "factor/launch_trial.h"

#include "core/progress.h"
#include "core/random.h"
#include "factor/solvers/placed_bands.h"

enum { ITEM_COUNT = 17770, MEAN_USER_LENGTH = 208, SEED = 1 };

// Row lengths follow a log-logistic law, whose tail is as long as real data's.
static int64_t draw_length(Side side, int32_t row, double mean, int32_t columns) {
  const double skew = 0.65, mean_of_the_law = 2.3, draw = random_uniform(SEED, RANDOM_SPLIT, row, side);
  return larger(1, (int64_t)fmin(columns / 2.0, mean / mean_of_the_law * pow(draw / (1 - draw), skew)));
}

static Status make_side(Arena *arena, Side side, const int32_t counts[SIDES], Sparse *matrix) {
  const int32_t rows = counts[side], columns = counts[!side];
  *matrix = (Sparse){.rows = rows, .offsets = NEW(arena, int64_t, rows + 1)};
  TRY(arena_status(arena));
  for (int32_t row = 0; row < rows; row++)
    matrix->offsets[row + 1] = matrix->count +=
        draw_length(side, row, (double)MEAN_USER_LENGTH * counts[USERS] / rows, columns);
  matrix->indices = NEW(arena, int32_t, matrix->count);
  matrix->values = NEW(arena, float, matrix->count);
  TRY(arena_status(arena));
#pragma omp parallel for schedule(dynamic, 64)
  for (int32_t row = 0; row < rows; row++)
    for (int64_t i = 0, begin = matrix->offsets[row], length = matrix->offsets[row + 1] - begin; i < length;
         i++) {
      uint64_t bits = random_bits(SEED + side, RANDOM_ORDER, row, i);
      int64_t first = i * columns / length, end = (i + 1) * columns / length;
      matrix->indices[begin + i] = (int32_t)(first + (int64_t)(bits >> 32) % (end - first));
      matrix->values[begin + i] = (float)(1 + (uint32_t)bits % 5);
    }
  return NULL;
}

Status trial_ratings_create(Arena *arena, const Device *device, TrialRatings *ratings) {
  // A user's share of the memory is a few times what the trials take.
  enum {
    USERS_PER_UNIT = 2000,
    USERS_PER_CORE = 100,
    BYTES_PER_USER = 32 << 10,
    BUFFER_BYTES_PER_USER = 2 << 10
  };
  int64_t users = smaller((int64_t)device->units * (device->is_processor ? USERS_PER_CORE : USERS_PER_UNIT),
                          smaller((int64_t)device->memory_bytes / BYTES_PER_USER,
                                  (int64_t)device->buffer_limit / BUFFER_BYTES_PER_USER));
  const int32_t counts[SIDES] = {(int32_t)users, (int32_t)smaller(ITEM_COUNT, 4 * users)};
  for (Side side = USERS; side < SIDES; side++) TRY(make_side(arena, side, counts, &ratings->sides[side]));
  return NULL;
}

static float *random_reals(LaunchTrial *trial, int64_t rows, int width, int stride, int seed) {
  float *reals = NEW(&trial->host, float, rows *stride);
#pragma omp parallel for
  for (int64_t row = 0; row < (reals ? rows : 0); row++)
    for (int k = 0; k < width; k++)
      reals[row * stride + k] =
          (float)((random_uniform(seed, RANDOM_USER_FACTORS, row, k) - 0.5) * 2 / sqrt(width));
  return reals;
}

static float *random_buffer(LaunchTrial *trial, int64_t rows, int width, int stride, int seed) {
  return device_view(&trial->memory, random_reals(trial, rows, width, stride, seed), rows * stride,
                     sizeof(float));
}

static Vectors random_vectors(LaunchTrial *trial, int32_t count, int width) {
  int stride = (int)round_up(width, ROW_ALIGNMENT);
  return (Vectors){count, width, stride, random_buffer(trial, count, width, stride, SEED),
                   random_buffer(trial, count, 1, 1, SEED + 1)};
}

static const FactorKernels *kernels_of(const LaunchTrial *trial) {
  return factor_kernels(trial->device, PRECISION_SINGLE);
}

// The component that it restores is the one that it removes, so the residuals stay as they are.
static Status prepare_sweep(LaunchTrial *trial, Side side, const Sparse *ratings) {
  const View *view = &trial->views[side];
  const Component component = {view->own.biases, view->other.biases};
  RankOne *step = &trial->steps[side];
  *step = (RankOne){view->ratings,
                    .other_count = view->other.count,
                    .fits = NEW(&trial->memory, float, 2L * ratings->rows),
                    .shifts = true,
                    .removed = component,
                    .restored = component,
                    .other = view->other.biases,
                    .own = NEW(&trial->memory, float, ratings->rows),
                    .lambda = view->objective.lambda,
                    .by_count = true};
  trial->outcomes[side] = (Outcome){step->own, .bytes = ratings->rows * sizeof(float)};
  TRY(bands_create(&trial->host, ratings, step->other_count, kernels_of(trial)->band_width(trial->device),
                   PRECISION_SINGLE, ratings->values, &step->bands, &step->residuals));
  return bands_place(&trial->memory, PRECISION_SINGLE, &step->bands, &step->residuals);
}

static Status prepare_side(LaunchTrial *trial, Side side, const TrialRatings *all) {
  static const int widths[TUNABLES] = {10, 40, 100, 1, 40};
  const Sparse *ratings = &all->sides[side];
  View *view = &trial->views[side];
  *view = (View){.own = random_vectors(trial, ratings->rows, widths[trial->kernel]),
                 .other = random_vectors(trial, all->sides[!side].rows, widths[trial->kernel]),
                 .objective = {.mean = 3,
                               .unit = 1,
                               .lambda = 0.05,
                               .bias_lambda = 0.05,
                               .lowest = -2,
                               .highest = 2,
                               .biased = true,
                               .by_count = true}};
  TRY(matrix_place(&trial->memory, ratings, &view->ratings));
  TRY(arena_status(&trial->host));
  if (trial->kernel == TUNABLE_SWEEP) return prepare_sweep(trial, side, ratings);
  if (trial->kernel == TUNABLE_COMPARE) {
    trial->outcomes[side] =
        (Outcome){NEW(&trial->memory, double, COMPARISON_SUMS), .bytes = COMPARISON_SUMS * sizeof(double)};
    return NULL;
  }
  trial->outcomes[side] =
      (Outcome){view->own.values, .bytes = (size_t)view->own.count * view->own.stride * sizeof(float)};
  return matrix_schedule(&trial->memory, ratings, kernels_of(trial)->segment_limit(trial->device, view),
                         &view->ratings);
}

Status launch_trial_open(LaunchTrial *trial, Device *device, Tunable kernel, const TrialRatings *ratings) {
  *trial = (LaunchTrial){device, kernel, .memory = {.device = device}};
  for (Side side = USERS; side < SIDES; side++) {
    TRY(prepare_side(trial, side, ratings));
    trial->outcomes[side].zeros = arena_allocate(&trial->memory, 1, trial->outcomes[side].bytes);
  }
  return arena_status(&trial->memory);
}

void launch_trial_close(LaunchTrial *trial) {
  arena_free(&trial->memory);
  arena_free(&trial->host);
}

static void run_side(const LaunchTrial *trial, Side side) {
  // As many steps as a row takes in training, but the same for all, so that rounding cannot change the
  // number.
  enum { STEPS = 3 };
  if (trial->kernel == TUNABLE_SWEEP)
    kernels_of(trial)->rank_one(trial->device, &trial->steps[side]);
  else if (trial->kernel == TUNABLE_COMPARE)
    kernels_of(trial)->compare(trial->device, &trial->views[side], NULL, trial->outcomes[side].buffer);
  else
    kernels_of(trial)->solve(trial->device, &(Solve){.view = trial->views[side], .step_limit = STEPS});
}

Status launch_trial_run(LaunchTrial *trial, double *seconds) {
  for (const Outcome *outcome = trial->outcomes; outcome < trial->outcomes + SIDES; outcome++)
    device_copy(trial->device, outcome->buffer, outcome->zeros, outcome->bytes);
  TRY(device_finish(trial->device));
  double started = clock_seconds();
  for (Side side = USERS; side < SIDES; side++) run_side(trial, side);
  TRY(device_finish(trial->device));
  *seconds = clock_seconds() - started;
  return NULL;
}

Status launch_trial_check(const LaunchTrial *trial, const LaunchTrial *reference, bool *is_right) {
  const double tolerance = 1e-3;  // Of the largest number.
  const Precision precision = trial->kernel == TUNABLE_COMPARE ? PRECISION_DOUBLE : PRECISION_SINGLE;
  *is_right = true;
  for (Side side = USERS; side < SIDES; side++) {
    SCOPED Arena scratch = {0};
    const Outcome *outcome = &trial->outcomes[side];
    void *found = arena_allocate(&scratch, 1, outcome->bytes);
    TRY(arena_status(&scratch));
    TRY(device_download(trial->device, found, outcome->buffer, 0, outcome->bytes));
    double largest = 0, worst = 0;
#pragma omp parallel for reduction(max : largest, worst)
    for (size_t i = 0; i < outcome->bytes / real_bytes(precision); i++) {
      double expected = real_get(precision, reference->outcomes[side].buffer, (int64_t)i),
             error = fabs(real_get(precision, found, (int64_t)i) - expected);
      if (fabs(expected) > largest) largest = fabs(expected);
      if (!(error <= worst)) worst = isnan(error) ? INFINITY : error;
    }
    *is_right &= worst < tolerance * largest;
  }
  return NULL;
}
