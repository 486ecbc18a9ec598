#include <math.h>

#include "factor/case.h"

static const int WIDTHS[] = {1, 10, 40, 100, 512, 0};

static void check_compare(Bench *bench, int width, Form form) {
  enum { KNOWN_OWN = FIRST_ROW + 12, KNOWN_OTHER = 1200 };
  Case problem = make_case(bench, width, form, 1);
  const Sparse *ratings = &problem.ratings;
  problem.view.own.count = KNOWN_OWN;
  problem.view.other.count = KNOWN_OTHER;
  void *buffer = poisoned(bench, ratings->count * real_bytes(bench->precision));
  double *totals = poisoned(bench, COMPARISON_SUMS * sizeof *totals), expected[COMPARISON_SUMS] = {0};
  problem.kernels->compare(bench->device, &problem.view, buffer, totals);
  const double *residuals = reals_from_device(bench, buffer, ratings->count);
  const double *sums = from_device(bench, totals, sizeof expected);

  for (int32_t row = 0; row < ratings->rows; row++)
    for (int64_t at = ratings->offsets[row]; at < ratings->offsets[row + 1]; at++) {
      int32_t own = FIRST_ROW + row, other = ratings->indices[at];
      double prediction = own < KNOWN_OWN && other < KNOWN_OTHER
                              ? product_of(&problem.own, own, &problem.other, other)
                              : problem.view.objective.fallback;
      prediction += (own < KNOWN_OWN ? problem.own.biases[own] : 0) +
                    (other < KNOWN_OTHER ? problem.other.biases[other] : 0);
      double residual = target_at(&problem, at) - prediction;
      double error = target_at(&problem, at) -
                     fmin(problem.view.objective.highest, fmax(problem.view.objective.lowest, prediction));
      assert_near(bench, residuals[at], residual, rounding(bench));
      expected[SUM_LOSS] += form == FORM_IMPLICIT
                                ? (1.0 + ratings->values[at]) * residual * residual - prediction * prediction
                                : residual * residual;
      expected[SUM_SQUARED_ERROR] += error * error;
      expected[SUM_ABSOLUTE_ERROR] += fabs(error);
    }
  for (int i = 0; i < COMPARISON_SUMS; i++)
    assert_near(bench, sums[i], expected[i], rounding(bench) * expected[i]);
}

static void check_forms(Bench *bench, int width) {
  for (Form form = FORM_BIASED; form < FORMS; form++) check_compare(bench, width, form);
}

static void compares_known_and_unknown_pairs(void **state) {
  on_every_backend_and_opencl(check_forms, WIDTHS);
}

static void check_penalty(Bench *bench, int width) {
  enum { FIRST = 5, COUNT = 1001 };
  Case problem = make_case(bench, width, FORM_BIASED, 1);
  float *weights = NEW(&bench->host, float, OTHER_COUNT);
  double expected[2] = {0}, *totals = poisoned(bench, sizeof expected);
  for (int i = 0; i < OTHER_COUNT; i++) weights[i] = (float)(i % 7);
  for (int i = FIRST; i < FIRST + COUNT; i++) {
    expected[0] += weights[i] * product_of(&problem.other, i, &problem.other, i);
    expected[1] += weights[i] * problem.other.biases[i] * problem.other.biases[i];
  }
  problem.kernels->penalty(bench->device, &problem.view.other, FIRST, COUNT,
                           device_view(&bench->memory, weights, OTHER_COUNT, sizeof *weights), totals);
  const double *sums = from_device(bench, totals, sizeof expected);
  for (int i = 0; i < 2; i++) assert_near(bench, sums[i], expected[i], rounding(bench) * expected[i]);
}

static void adds_up_penalties(void **state) { on_every_backend_and_opencl(check_penalty, WIDTHS); }

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(compares_known_and_unknown_pairs),
                                     cmocka_unit_test(adds_up_penalties)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
