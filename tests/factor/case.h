// A small problem with rows of every awkward length, for the kernels' tests.
#pragma once

#include "factor/model.h"
#include "support/harness.h"

enum { FIRST_ROW = 3, OWN_COUNT = 20, OTHER_COUNT = 1500 };

typedef enum { FORM_BIASED, FORM_PLAIN, FORM_IMPLICIT, FORMS } Form;

typedef struct {
  const FactorKernels *kernels;
  Sparse ratings;
  Mirrored own, other;
  View view;
} Case;

// `size` is about the length of the other side's vectors.
Case make_case(Bench *bench, int width, Form form, double size);

double target_at(const Case *problem, int64_t at);
// Target less prediction, for rating `at` of row `row` of the matrix, with `own` as the own side.
double residual_at(const Case *problem, const Mirrored *own, int32_t row, int64_t at);
// What multiplies the row's lambda.
double penalty_weight(const Case *problem, int32_t row);
