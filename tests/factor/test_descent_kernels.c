// Coordinate and stochastic descent, against the plain update rules in double precision.
#include <math.h>

#include "factor/case.h"
#include "factor/solvers/placed_bands.h"

static void assert_same_vectors(Bench *bench, const Mirrored *expected, double tolerance) {
  Mirrored found = read_back(bench, &expected->device);
  for (int64_t i = 0; i < (int64_t)found.device.count * found.device.stride; i++)
    assert_near(bench, found.values[i], expected->values[i], tolerance);
  for (int64_t i = 0; i < found.device.count; i++)
    assert_near(bench, found.biases[i], expected->biases[i], tolerance);
}

// Coordinate -1 is the bias.
static void descend_row(Case *problem, int32_t row, int width, double *residuals) {
  const Sparse *ratings = &problem->ratings;
  const Objective *objective = &problem->view.objective;
  int64_t stride = problem->view.own.stride;
  for (int k = objective->biased ? -1 : 0; k < width; k++) {
    double *x =
        k < 0 ? &problem->own.biases[FIRST_ROW + row] : &problem->own.values[(FIRST_ROW + row) * stride + k];
    double top = 0,
           bottom = penalty_weight(problem, row) * (k < 0 ? objective->bias_lambda : objective->lambda);
    for (int64_t at = ratings->offsets[row]; at < ratings->offsets[row + 1]; at++) {
      double y = k < 0 ? 1 : problem->other.values[ratings->indices[at] * stride + k];
      top += (residuals[at] + *x * y) * y;
      bottom += y * y;
    }
    for (int64_t at = ratings->offsets[row]; at < ratings->offsets[row + 1]; at++)
      residuals[at] -=
          (top / bottom - *x) * (k < 0 ? 1 : problem->other.values[ratings->indices[at] * stride + k]);
    *x = top / bottom;
  }
}

static void check_coordinates(Bench *bench, int width) {
  for (Form form = FORM_BIASED; form <= FORM_PLAIN; form++) {
    Case problem = make_case(bench, width, form, 1);
    const Sparse *ratings = &problem.ratings;
    double *residuals = NEW(&bench->host, double, ratings->count);
    for (int32_t row = 0; row < ratings->rows; row++)
      for (int64_t at = ratings->offsets[row]; at < ratings->offsets[row + 1]; at++)
        residuals[at] = residual_at(&problem, &problem.own, row, at);
    assert_ok(matrix_schedule(&bench->memory, ratings, INT32_MAX, &problem.view.ratings));
    problem.kernels->coordinates(bench->device, &problem.view,
                                 reals_to_device(bench, residuals, ratings->count));
    for (int32_t row = 0; row < ratings->rows; row++)
      if (ratings->offsets[row + 1] > ratings->offsets[row]) descend_row(&problem, row, width, residuals);
    assert_same_vectors(bench, &problem.own, 5 * rounding(bench));
  }
}

static void descends_coordinates_in_order(void **state) {
  on_every_backend(check_coordinates, (const int[]){1, 8, 13, 100, 0});
}

// Columns 0 to 2 of each side are the removed, the restored and the fitted.
static void expect_rank_one(Case *problem, const RankOne *step, double *residuals) {
  const Sparse *ratings = &problem->ratings;
  for (int32_t row = 0; row < ratings->rows; row++) {
    double *x = problem->own.values + (int64_t)(FIRST_ROW + row) * ROW_ALIGNMENT, top = 0,
           bottom = step->lambda * penalty_weight(problem, row);
    for (int64_t at = ratings->offsets[row]; at < ratings->offsets[row + 1]; at++) {
      const double *y = problem->other.values + (int64_t)ratings->indices[at] * ROW_ALIGNMENT;
      residuals[at] += step->shifts * (x[1] * y[1] - x[0] * y[0]);
      top += residuals[at] * y[2];
      bottom += y[2] * y[2];
    }
    if (ratings->offsets[row + 1] > ratings->offsets[row]) x[2] = top / bottom;
  }
}

// The "width" is that of the other side, whose indices are spread over it. A later fit shows whether an
// earlier sweep left the residuals right.
static void check_rank_one(Bench *bench, int other_count, Form form, int32_t widest) {
  enum { COLUMNS = 3 };
  Case problem = make_case(bench, COLUMNS, form, 1);
  const Sparse *ratings = &problem.ratings;
  problem.other = random_vectors(bench, other_count, COLUMNS, 1, 0);
  for (int64_t at = 0; at < ratings->count; at++) ratings->indices[at] *= other_count / OTHER_COUNT;
  void *own[COLUMNS], *other[COLUMNS];
  for (int k = 0; k < COLUMNS; k++) {
    problem.kernels->copy_column(bench->device, &problem.own.device, k,
                                 own[k] = poisoned(bench, OWN_COUNT * sizeof(double)), false);
    problem.kernels->copy_column(bench->device, &problem.other.device, k,
                                 other[k] = poisoned(bench, other_count * sizeof(double)), false);
  }
  double *residuals = NEW(&bench->host, double, ratings->count);
  void *reals = NEW(&bench->host, double, ratings->count);
  for (int64_t at = 0; at < ratings->count; at++)
    real_set(bench->precision, reals, at, residuals[at] = uniform(bench, -1, 1));
  RankOne step = {problem.view.ratings,
                  .other_count = other_count,
                  .fits = NEW(&bench->memory, double, 2L * ratings->rows),
                  .removed = {own[0], other[0]},
                  .restored = {own[1], other[1]},
                  .other = other[2],
                  .own = own[2],
                  .lambda = 0.25,
                  .by_count = problem.view.objective.by_count};
  Bands *bands = &step.bands;
  assert_ok(bands_create(&bench->host, ratings, other_count, widest, bench->precision, reals, bands,
                         &step.residuals));
  assert_ok(bands_place(&bench->memory, bench->precision, bands, &step.residuals));
  for (int sweep = 0; sweep < 3; sweep++) {
    step.shifts = sweep != 1;
    problem.kernels->rank_one(bench->device, &step);
    problem.kernels->copy_column(bench->device, &problem.own.device, 2, own[2], true);
    expect_rank_one(&problem, &step, residuals);
    assert_same_vectors(bench, &problem.own, rounding(bench));
  }
}

static void check_bands(Bench *bench, int other_count) {
  check_rank_one(bench, other_count, FORM_BIASED, 150);
  check_rank_one(bench, other_count, FORM_PLAIN,
                 factor_kernels(bench->device, bench->precision)->band_width(bench->device));
}

static void fits_one_component(void **state) {
  on_every_backend_and_opencl(
      check_bands, (const int[]){OTHER_COUNT, 30 * OTHER_COUNT, 50 * OTHER_COUNT, 150 * OTHER_COUNT, 0});
}

enum {
  WORKERS = 5,
  BLOCKS = 10,
  CELL_RATINGS = 37,
  USERS_EACH = OWN_COUNT / WORKERS,
  ITEMS_PER_USER = 3,
  ITEMS_EACH = USERS_EACH * ITEMS_PER_USER
};

static void update_by_hand(Case *problem, const Descent *descent, double *paces[SIDES], int32_t user,
                           int32_t item, double value) {
  const Objective *objective = &descent->objective;
  Mirrored *sides[SIDES] = {&problem->own, &problem->other};
  int64_t numbers[SIDES] = {user, item}, stride = descent->users.stride;
  double error = (value - objective->mean) / objective->unit - problem->own.biases[user] -
                 problem->other.biases[item] - product_of(&problem->own, user, &problem->other, item);
  double moved[SIDES][FACTOR_LIMIT];
  for (Side side = USERS; side < SIDES; side++) {
    double *pace = paces[side] + 2 * numbers[side], *bias = &sides[side]->biases[numbers[side]];
    pace[0] += error * error;
    double step = descent->adaptive ? descent->rate / sqrt(1 + pace[0] / 8) : descent->rate;
    if (objective->biased) *bias += step * (error - objective->bias_lambda * pace[1] * *bias);
    const double *x = sides[side]->values + numbers[side] * stride,
                 *y = sides[!side]->values + numbers[!side] * stride;
    for (int k = 0; k < stride; k++)
      moved[side][k] = x[k] + step * (error * y[k] - objective->lambda * pace[1] * x[k]);
  }
  for (Side side = USERS; side < SIDES; side++)
    memcpy(sides[side]->values + numbers[side] * stride, moved[side], stride * sizeof(double));
}

// Exclusive turns have one outcome, whatever the workers' timing. A worker may take a cell's users in any
// order, so here they share no item within one. The pass takes the second of two ranges.
static void check_descent(Bench *bench, int width, Form form, bool coarse, bool exclusive) {
  enum { CELLS = WORKERS * BLOCKS, ROOM = CELLS * CELL_RATINGS };
  Case problem = make_case(bench, width, form, 1);
  int64_t *starts = NEW(&bench->host, int64_t, CELLS + 1);
  Entries cells = {0, NEW(&bench->host, int32_t, ROOM), NEW(&bench->host, int32_t, ROOM),
                   NEW(&bench->host, float, ROOM), NULL};
  for (int cell = 0; cell < CELLS; starts[++cell] = cells.count)
    for (int i = 0, size = (int)uniform(bench, 0, CELL_RATINGS); i < size; i++, cells.count++) {
      cells.rows[cells.count] = cell / BLOCKS * USERS_EACH + i * USERS_EACH / size;
      cells.columns[cells.count] = (BLOCKS + cell % BLOCKS) * ITEMS_EACH +
                                   (int)uniform(bench, 0, ITEMS_PER_USER) +
                                   i * USERS_EACH / size * ITEMS_PER_USER;
      cells.values[cells.count] = (float)uniform(bench, 1, 5);
    }
  double *paces[SIDES] = {NEW(&bench->host, double, 2L * OTHER_COUNT),
                          NEW(&bench->host, double, 2L * OTHER_COUNT)};
  for (int i = 0; i < 4 * OTHER_COUNT; i++) paces[i % 2][i / 2] = uniform(bench, 0, 1);
  Descent descent = {problem.view.own,
                     problem.view.other,
                     reals_to_device(bench, paces[USERS], 2L * OWN_COUNT),
                     reals_to_device(bench, paces[ITEMS], 2L * OTHER_COUNT),
                     problem.view.objective,
                     {WORKERS, BLOCKS},
                     BLOCKS * ITEMS_EACH,
                     2 * BLOCKS * ITEMS_EACH,
                     device_view(&bench->memory, starts, CELLS + 1, sizeof *starts),
                     device_view(&bench->memory, cells.rows, ROOM, sizeof(int32_t)),
                     device_view(&bench->memory, cells.columns, ROOM, sizeof(int32_t)),
                     device_view(&bench->memory, cells.values, ROOM, sizeof(float)),
                     NEW(&bench->memory, float, OTHER_COUNT),
                     .rate = 0.03125,
                     .adaptive = form == FORM_BIASED,
                     .exclusive = exclusive,
                     .coarse = coarse};
  problem.kernels->descend(bench->device, &descent);
  for (int turn = 0; turn < BLOCKS; turn++)
    for (int worker = 0; worker < WORKERS; worker++) {
      int cell = worker * BLOCKS + (worker * (BLOCKS / WORKERS) + turn) % BLOCKS;
      for (int64_t at = starts[cell]; at < starts[cell + 1]; at++)
        update_by_hand(&problem, &descent, paces, cells.rows[at], cells.columns[at], cells.values[at]);
    }
  assert_same_vectors(bench, &problem.own, coarse ? 5e-3 : rounding(bench));
  assert_same_vectors(bench, &problem.other, coarse ? 5e-3 : rounding(bench));
}

static void check_descents(Bench *bench, int width) {
  // A GPU's workers always end a turn together, and skip no write to an item whose share is 0.
  for (int shared = 0; shared <= device_is_gpu(bench->device); shared++) {
    check_descent(bench, width, FORM_BIASED, false, !shared);
    check_descent(bench, width, FORM_PLAIN, false, !shared);
    if (device_is_gpu(bench->device)) check_descent(bench, width, FORM_BIASED, true, !shared);
  }
}

static void descends_stochastically(void **state) {
  on_every_backend(check_descents, (const int[]){3, 20, 40, 100, 128, 200, 300, 0});
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(descends_coordinates_in_order),
                                     cmocka_unit_test(fits_one_component),
                                     cmocka_unit_test(descends_stochastically)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
