// A row is solved when the objective's gradient vanishes there, and that is checked in double precision.
#include <math.h>
#include <string.h>

#include "factor/case.h"

// With the factors' part measured in units of their `size`.
static double gradient_length(const Case *problem, const Mirrored *own, int32_t row, double size) {
  const Objective *objective = &problem->view.objective;
  const Sparse *ratings = &problem->ratings;
  int64_t stride = own->device.stride, number = FIRST_ROW + row;
  double gradient[FACTOR_LIMIT],
      bias_slope = penalty_weight(problem, row) * objective->bias_lambda * own->biases[number];
  for (int k = 0; k < stride; k++)
    gradient[k] = penalty_weight(problem, row) * objective->lambda * own->values[number * stride + k];
  for (int64_t other = 0, at = ratings->offsets[row]; other < OTHER_COUNT; other++) {
    bool listed = at < ratings->offsets[row + 1] && ratings->indices[at] == other;
    if (!listed && !objective->implicit) continue;
    double pull =
        listed ? residual_at(problem, own, row, at) : -product_of(own, number, &problem->other, other);
    if (listed && objective->implicit) pull *= 1 + (double)ratings->values[at];
    for (int k = 0; k < stride; k++) gradient[k] -= pull * problem->other.values[other * stride + k];
    bias_slope -= pull;
    at += listed;
  }
  double squares = objective->biased ? bias_slope * bias_slope : 0;
  for (int k = 0; k < stride; k++) squares += gradient[k] * gradient[k] / (size * size);
  return sqrt(squares);
}

static void check_solve(Bench *bench, int width, Form form, double size, bool coarse) {
  enum { SPLIT_AT = 512 };
  Case problem = make_case(bench, width, form, size);
  int64_t stride = problem.view.own.stride;
  double *gram = form == FORM_IMPLICIT ? poisoned(bench, stride * stride * sizeof *gram) : NULL;
  if (gram) problem.kernels->gram(bench->device, &problem.view.other, 0, OTHER_COUNT, gram);
  assert_ok(matrix_schedule(&bench->memory, &problem.ratings, SPLIT_AT, &problem.view.ratings));
  problem.kernels->solve(bench->device, &(Solve){problem.view, gram, rounding(bench) / 100, 100, coarse});

  Mirrored solved = read_back(bench, &problem.view.own);
  for (int64_t number = 0; number < OWN_COUNT; number++) {
    int32_t row = (int32_t)number - FIRST_ROW;
    int64_t length = row >= 0 && row < problem.ratings.rows
                         ? problem.ratings.offsets[row + 1] - problem.ratings.offsets[row]
                         : 0;
    // Each rating adds about 1 to the gradient, and rounding it in half precision about 1e-3.
    double terms = (double)(form == FORM_IMPLICIT ? 4 * length + OTHER_COUNT / 10 : length);
    double tolerance = rounding(bench) * terms +
                       (coarse ? 2e-3 * sqrt(form == FORM_IMPLICIT ? 16.0 * (double)length : terms) : 0);
    if (length) assert_near(bench, gradient_length(&problem, &solved, row, size), 0, tolerance);
    for (int k = length ? width : 0; k < stride; k++)
      assert_near(bench, solved.values[number * stride + k], problem.own.values[number * stride + k], 0);
    if (!length || form != FORM_BIASED)
      assert_near(bench, solved.biases[number], problem.own.biases[number], 0);
  }
}

static bool has_half_precision(const Bench *bench) {
  return strcmp(bench->device->backend->name, "cuda") == 0;
}

static void check_forms(Bench *bench, int width) {
  for (Form form = FORM_BIASED; form < FORMS; form++) {
    check_solve(bench, width, form, 1, false);
    if (has_half_precision(bench)) check_solve(bench, width, form, 1, true);
  }
}

static void solves_every_width(void **state) {
  on_every_backend_and_opencl(
      check_forms, (const int[]){1, 10, 32, 40, 64, 75, 90, 100, 128, 130, 160, 170, 192, 200, 512, 0});
}

static void check_scales(Bench *bench, int width) {
  for (Form form = FORM_BIASED; form < FORMS; form++) {
    check_solve(bench, width, form, 0x1p-20, has_half_precision(bench));
    check_solve(bench, width, form, 0x1p20, has_half_precision(bench));
  }
}

static void solves_badly_scaled_factors(void **state) {
  on_every_backend_and_opencl(check_scales, (const int[]){10, 100, 0});
}

static void check_gram(Bench *bench, int width) {
  enum { FIRST = 7, COUNT = 300 };
  Case problem = make_case(bench, width, FORM_PLAIN, 1);
  int64_t stride = problem.view.own.stride;
  double *buffer = poisoned(bench, stride * stride * sizeof *buffer);
  problem.kernels->gram(bench->device, &problem.view.other, FIRST, COUNT, buffer);
  const double *gram = from_device(bench, buffer, stride * stride * sizeof *gram),
               *values = problem.other.values;
  for (int64_t cell = 0; cell < stride * stride; cell++) {
    double expected = 0;
    for (int64_t row = FIRST; row < FIRST + COUNT; row++)
      expected += values[row * stride + cell / stride] * values[row * stride + cell % stride];
    assert_near(bench, gram[cell], expected, rounding(bench) * COUNT / width);
  }
}

static void sums_outer_products(void **state) {
  on_every_backend_and_opencl(check_gram, (const int[]){1, 20, 64, 150, 0});
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(solves_every_width),
                                     cmocka_unit_test(solves_badly_scaled_factors),
                                     cmocka_unit_test(sums_outer_products)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
