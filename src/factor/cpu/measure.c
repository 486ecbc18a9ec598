// Errors and penalties.
#include "core/cpu/vector.h"
#include "factor/table.h"

enum { RATINGS_PER_TASK = 4096, PREFETCH_AHEAD = 8 };

static void compare_range(const View *view, int64_t at, int64_t end, Real *residuals, double *totals) {
  const Matrix ratings = view->ratings;
  const Terms terms = terms_of(&view->objective);
  const Real *others = view->other.values, *other_biases = view->other.biases;
  const int64_t stride = view->own.stride, other_count = view->other.count;
  double sums[COMPARISON_SUMS] = {0};
  for (int64_t row = range_of(ratings.offsets, ratings.rows, at); at < end; row++) {
    int64_t own = ratings.row_numbers ? ratings.row_numbers[row] : ratings.first_row + row;
    const Real *x = own < view->own.count ? (const Real *)view->own.values + own * stride : NULL;
    Real own_bias = x ? ((const Real *)view->own.biases)[own] : 0;
    for (int64_t stop = smaller(end, ratings.offsets[row + 1]); at < stop; at++) {
      int64_t other = ratings.indices[at], ahead = ratings.indices[smaller(at + PREFETCH_AHEAD, end - 1)];
      if (ahead < other_count) prefetch_row(others + ahead * stride, (int)stride);
      bool known = other < other_count;
      Real product = x && known ? dot(x, others + other * stride, (int)stride) : terms.fallback;
      Real residual = compare_pair(&terms, ratings.values, at,
                                   product + own_bias + (known ? other_biases[other] : 0), sums);
      if (residuals) residuals[at] = residual;
    }
  }
  for (int i = 0; i < COMPARISON_SUMS; i++) totals[i] = sums[i];
}

// Tasks are added up in order, so that the number of threads does not change a digit.
void VARIANT(compare)(Device *device, const View *view, void *residuals, double *sums) {
  int64_t tasks = divide_up(view->ratings.count, RATINGS_PER_TASK);
  double(*parts)[COMPARISON_SUMS] = device_workspace(device, tasks * sizeof *parts);
  if (!parts) return;
#pragma omp parallel for schedule(guided)
  for (int64_t task = 0; task < tasks; task++)
    compare_range(view, task * RATINGS_PER_TASK, smaller(view->ratings.count, (task + 1) * RATINGS_PER_TASK),
                  residuals, parts[task]);
  for (int i = 0; i < COMPARISON_SUMS; i++) {
    sums[i] = 0;
    for (int64_t task = 0; task < tasks; task++) sums[i] += parts[task][i];
  }
}

void VARIANT(penalty)(Device *device, const Vectors *vectors, int32_t first, int32_t count,
                      const float *weights, double *sums) {
  double factors = 0, biases = 0;
#pragma omp parallel for reduction(+ : factors, biases)
  for (int64_t row = first; row < first + count; row++) {
    const Real *x = (const Real *)vectors->values + row * vectors->stride;
    double bias = ((const Real *)vectors->biases)[row];
    factors += (double)weights[row] * dot(x, x, vectors->stride);
    biases += weights[row] * bias * bias;
  }
  sums[0] = factors;
  sums[1] = biases;
}
