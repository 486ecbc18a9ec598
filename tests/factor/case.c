#include "factor/case.h"

Case make_case(Bench *bench, int width, Form form, double size) {
  static const int lengths[] = {1, 0, 2, 5, 15, 16, 17, 32, 33, 64, 100, 257, 640, 1300};
  bool biased = form == FORM_BIASED, implicit = form == FORM_IMPLICIT;
  Case made = {.kernels = factor_kernels(bench->device, bench->precision)};
  made.ratings = random_rows(bench, FIRST_ROW, lengths, LENGTH(lengths), OTHER_COUNT);
  made.own = random_vectors(bench, OWN_COUNT, width, 0.5 / size, biased ? 0.5 : 0);
  made.other = random_vectors(bench, OTHER_COUNT, width, size, biased ? 0.5 : 0);
  made.view = (View){.own = made.own.device,
                     .other = made.other.device,
                     .objective = {.mean = biased ? 3 : 0,
                                   .unit = implicit ? 1 : 2,
                                   .lambda = (biased ? 0.125 : 2) * size * size,
                                   .bias_lambda = 0.25,
                                   .lowest = -0.25,
                                   .highest = 0.5,
                                   .fallback = 0.125,
                                   .biased = biased,
                                   .by_count = biased,
                                   .implicit = implicit}};
  assert_ok(matrix_place(&bench->memory, &made.ratings, &made.view.ratings));
  return made;
}

double target_at(const Case *problem, int64_t at) {
  const Objective *objective = &problem->view.objective;
  return objective->implicit ? 1 : (problem->ratings.values[at] - objective->mean) / objective->unit;
}

double residual_at(const Case *problem, const Mirrored *own, int32_t row, int64_t at) {
  int32_t other = problem->ratings.indices[at];
  return target_at(problem, at) - own->biases[FIRST_ROW + row] - problem->other.biases[other] -
         product_of(own, FIRST_ROW + row, &problem->other, other);
}

double penalty_weight(const Case *problem, int32_t row) {
  return problem->view.objective.by_count
             ? (double)(problem->ratings.offsets[row + 1] - problem->ratings.offsets[row])
             : 1;
}
