// The arithmetic for one rating or one row, which the kernels of all back ends share. It is OpenCL C too,
// so it knows nothing of the table's structs.
#pragma once

#include <math.h>

#include "core/variant.h"
#include "factor/constants.h"

// An Objective in the kernels' precision.
typedef struct {
  Real mean, per_unit, lambda, bias_lambda, lowest, highest, fallback;
  int32_t biased, by_count, implicit;  // An OpenCL kernel's argument cannot hold a bool.
} Terms;

PORTABLE Real real_sqrt(Real x) {
  return sizeof(Real) == sizeof(float) ? (Real)sqrtf((float)x) : (Real)sqrt((double)x);
}
PORTABLE Real over_root(Real top, Real x) {
#ifdef __CUDA_ARCH__
  if (sizeof(Real) == sizeof(float)) return top * rsqrtf((float)x);
#endif
  return top / real_sqrt(x);
}
PORTABLE Real real_max(Real a, Real b) { return a > b ? a : b; }

// Halved first, so that ratings near the largest float do not overflow.
PORTABLE Real target_of(const Terms *terms, float value) {
  return ((Real)value / 2 - terms->mean / 2) * (2 * terms->per_unit);
}

// One rating adds weight × y yᵀ to its row's matrix, and pull × y to the right-hand side.
typedef struct {
  Real weight, pull;
} Evidence;

PORTABLE Evidence evidence_of(const Terms *terms, float value, Real other_bias) {
  Evidence evidence = {1, target_of(terms, value) - other_bias};
  if (terms->implicit) {
    evidence.weight = value;
    evidence.pull = 1 + evidence.weight;
  }
  return evidence;
}

// With the factors x given, the best bias is bias_share × (the sum of the pulls - s·x), where s is the sum
// of the row's y. Putting that in leaves a system for x alone, whose matrix is less bias_share × s sᵀ.
typedef struct {
  Real lambda, bias_lambda, bias_share;
} RowTerms;

PORTABLE RowTerms row_terms(const Terms *terms, int64_t length) {
  Real weight = terms->by_count ? (Real)length : 1;
  RowTerms row = {terms->lambda * weight, terms->bias_lambda * weight, 0};
  if (terms->biased) row.bias_share = 1 / ((Real)length + row.bias_lambda);
  return row;
}

// The scalars of conjugate gradients, with residual r and direction p.
typedef struct {
  Real rr, pp, enough;
} Gradient;

PORTABLE Gradient gradient_start(Real rr, Real tolerance) {
  const Real underflow = (Real)(sizeof(Real) == sizeof(float) ? 1e-30 : 1e-200);
  Gradient gradient = {rr, rr, real_max(rr * tolerance * tolerance, underflow)};
  return gradient;
}

// The step along p. Rounding can make the data's curvature negative, but never the penalty's.
PORTABLE Real gradient_step(const Gradient *gradient, Real data_curvature, Real lambda) {
  return gradient->rr / (real_max(data_curvature, 0) + lambda * gradient->pp);
}

// Returns the share of the old direction in the new one.
PORTABLE Real gradient_turn(Gradient *gradient, Real rr) {
  Real share = rr / gradient->rr;
  gradient->pp = rr + share * share * gradient->pp;
  gradient->rr = rr;
  return share;
}

// Adds one pair to the sums of `compare`, and returns its residual.
PORTABLE Real compare_pair(const Terms *terms, IN_BUFFER const float *values, int64_t at, Real prediction,
                           double *sums) {
  Real target = !values ? 0 : terms->implicit ? 1 : target_of(terms, values[at]);
  Real clipped = prediction < terms->lowest    ? terms->lowest
                 : prediction > terms->highest ? terms->highest
                                               : prediction;
  double residual = target - prediction, error = target - clipped, loss = residual * residual;
  // The Gram matrices count every pair as a 0 of confidence 1, which this takes back.
  if (terms->implicit && values) loss = loss * (1 + (double)values[at]) - (double)prediction * prediction;
  sums[SUM_LOSS] += loss;
  sums[SUM_SQUARED_ERROR] += error * error;
  sums[SUM_ABSOLUTE_ERROR] += fabs(error);
  return target - prediction;
}

// Coordinate descent takes this many factors from each pass over a row. The pass sums their products with
// each other (the lower triangle) and with the residuals, and that gives the same updates as one by one.
enum { COORDINATE_BLOCK = 8 };

PORTABLE void descend_coordinates(Real gram[COORDINATE_BLOCK][COORDINATE_BLOCK], const Real *slopes,
                                  Real lambda, const Real *x, Real *changes) {
  for (int k = 0; k < COORDINATE_BLOCK; k++) {
    Real slope = slopes[k] - lambda * x[k];
    for (int j = 0; j < k; j++) slope -= gram[k][j] * changes[j];
    changes[k] = slope / (gram[k][k] + lambda);
  }
}

// A rank-one fit's sums over some of a row's ratings.
typedef struct {
  Real slope, curvature;
} Fit;

PORTABLE Real fitted_factor(Fit fit, Real lambda, bool by_count, int64_t length) {
  return fit.slope / (fit.curvature + lambda * (by_count ? (Real)length : 1));
}

// A row's state in stochastic gradient descent.
typedef struct {
  Real squared_errors;
  Real penalty_share;  // Of one rating.
} Pace;

// One rating makes x into keep × x + pull × y.
typedef struct {
  Real keep, pull;
} Move;

// The adaptive step shrinks with the root of the errors that the row has seen, as in AdaGrad. The present
// error counts too, so that no outlier can throw a row far.
PORTABLE Move sgd_move(const Terms *terms, Real rate, bool adaptive, Real error, Pace *pace, Real *bias) {
  const Real errors_to_slow_down = 8;
  pace->squared_errors += error * error;
  Real step = adaptive ? over_root(rate, 1 + pace->squared_errors * (1 / errors_to_slow_down)) : rate;
  if (terms->biased)
    *bias = real_max(0, 1 - step * terms->bias_lambda * pace->penalty_share) * *bias + step * error;
  Move move = {real_max(0, 1 - step * terms->lambda * pace->penalty_share), step * error};
  return move;
}
