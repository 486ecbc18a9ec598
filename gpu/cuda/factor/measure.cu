// Errors, penalties and Gram matrices.
#include "dense.cuh"
#include "factor/table.h"

using Four = Pack<Real, 4>;
constexpr int TEAM = 4, RATINGS_PER_TEAM = 32, MOST_THREADS = 512;

template <int N>
__device__ inline void add_to_totals(const double (&sums)[N], double *totals) {
#pragma unroll
  for (int i = 0; i < N; i++) {
    double sum = team_sum(sums[i]);
    if (lane_number() == 0) atomicAdd(totals + i, sum);
  }
}

// A team of lanes takes a run of ratings, whatever rows they are in, so any shape of matrix is even work.
// Each lane fetches one rating's numbers and finishes that rating; the products are shared out.
__global__ static void __launch_bounds__(MOST_THREADS)
    compare_ratings(const View view, const Terms terms, Real *residuals, double *totals) {
  const Matrix &ratings = view.ratings;
  const int member = threadIdx.x % TEAM, fours = view.own.stride / 4;
  const int64_t per_warp = RATINGS_PER_TEAM * (WARP / TEAM);
  double sums[COMPARISON_SUMS] = {};
  for (int64_t start = thread_number() / WARP * per_warp; start < ratings.count;
       start += thread_count() / WARP * per_warp) {
    int64_t at = start + lane_number() / TEAM * RATINGS_PER_TEAM + member;
    int64_t row = range_of(ratings.offsets, ratings.rows, smaller(at, ratings.count - 1));
    for (int round = 0; round < RATINGS_PER_TEAM / TEAM; round++, at += TEAM) {
      int32_t own = INT32_MAX, other = INT32_MAX;
      if (at < ratings.count) {
        while (at >= ratings.offsets[row + 1]) row++;
        own = ratings.row_numbers ? ratings.row_numbers[row] : ratings.first_row + (int32_t)row;
        other = ratings.indices[at];
      }
      bool known = own < view.own.count && other < view.other.count;
      Real prediction = (own < view.own.count ? ((const Real *)view.own.biases)[own] : 0) +
                        (other < view.other.count ? ((const Real *)view.other.biases)[other] : 0);
      const Four *x[TEAM], *y[TEAM];
      Real products[TEAM] = {};
#pragma unroll
      for (int i = 0; i < TEAM; i++) {
        x[i] =
            (const Four *)view.own.values + (int64_t)__shfl_sync(ALL_LANES, known ? own : 0, i, TEAM) * fours;
        y[i] = (const Four *)view.other.values +
               (int64_t)__shfl_sync(ALL_LANES, known ? other : 0, i, TEAM) * fours;
      }
      for (int k = member; k < fours; k += TEAM)
#pragma unroll
        for (int i = 0; i < TEAM; i++) {
          Four a = x[i][k], b = y[i][k];
          products[i] += a.at[0] * b.at[0] + a.at[1] * b.at[1] + a.at[2] * b.at[2] + a.at[3] * b.at[3];
        }
#pragma unroll
      for (int i = 0; i < TEAM; i++) {
        Real product = team_sum(products[i], TEAM);
        if (i == member) prediction += known ? product : terms.fallback;
      }
      if (at >= ratings.count) continue;
      Real residual = compare_pair(&terms, ratings.values, at, prediction, sums);
      if (residuals) residuals[at] = residual;
    }
  }
  add_to_totals(sums, totals);
}

void VARIANT(compare)(Device *device, const View *view, void *residuals, double *sums) {
  cuda_zero(device, sums, COMPARISON_SUMS * sizeof *sums);
  Launch shape = tuned(device, TUNABLE_COMPARE, {64 * device->units, 128},
                       divide_up(view->ratings.count, 1024), MOST_THREADS);
  launch(device, compare_ratings, shape, *view, terms_of(&view->objective), (Real *)residuals, sums);
}

__global__ static void add_penalties(const Vectors vectors, int32_t first, int32_t count,
                                     const float *weights, double *totals) {
  const int fours = vectors.stride / 4;
  double sums[2] = {};
  for (int64_t row = first + thread_number() / TEAM; row < first + count; row += thread_count() / TEAM) {
    Real squares = 0;
    for (int k = threadIdx.x % TEAM; k < fours; k += TEAM) {
      Four x = ((const Four *)vectors.values)[row * fours + k];
      squares += x.at[0] * x.at[0] + x.at[1] * x.at[1] + x.at[2] * x.at[2] + x.at[3] * x.at[3];
    }
    double bias = threadIdx.x % TEAM == 0 ? ((const Real *)vectors.biases)[row] : 0;
    sums[0] += (double)weights[row] * squares;
    sums[1] += weights[row] * bias * bias;
  }
  add_to_totals(sums, totals);
}

void VARIANT(penalty)(Device *device, const Vectors *vectors, int32_t first, int32_t count,
                      const float *weights, double *sums) {
  cuda_zero(device, sums, 2 * sizeof *sums);
  launch(device, add_penalties, strided(device, 4 * (int64_t)count), *vectors, first, count, weights, sums);
}

void VARIANT(gram)(Device *device, const Vectors *vectors, int32_t first, int32_t count, double *gram) {
  gram_of<Real>(device, (const Real *)vectors->values + (int64_t)first * vectors->stride, count,
                vectors->stride, gram);
}
