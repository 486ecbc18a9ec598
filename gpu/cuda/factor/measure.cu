// Errors, penalties and Gram matrices.
#include "factor/table.h"
#include "launch.cuh"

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

// A block takes one square of the matrix for a run of rows, and a thread 4 × 4 of that.
constexpr int SQUARE = 64, ROWS_AT_ONCE = 16, GRAM_THREADS = SQUARE * SQUARE / 16;

__global__ static void add_outer_products(const Vectors vectors, int32_t first, int32_t end, int32_t run,
                                          double *gram) {
  __shared__ Four tiles[2][ROWS_AT_ONCE][SQUARE / 4];
  const int squares = (int)divide_up(vectors.stride, SQUARE), fours = vectors.stride / 4;
  const int corner[2] = {(int)blockIdx.x % squares * (SQUARE / 4),
                         (int)blockIdx.x / squares % squares * (SQUARE / 4)};
  const int down = threadIdx.x / (SQUARE / 4), across = threadIdx.x % (SQUARE / 4);
  const int64_t start = first + (int64_t)(blockIdx.x / (squares * squares)) * run;
  Real sums[4][4] = {};
  for (int64_t row = start; row < smaller(end, start + run); row += ROWS_AT_ONCE) {
    for (int side = 0; side < 2; side++)
      tiles[side][down][across] =
          row + down < end && corner[side] + across < fours
              ? ((const Four *)vectors.values)[(row + down) * fours + corner[side] + across]
              : Four{};
    __syncthreads();
#pragma unroll
    for (int r = 0; r < ROWS_AT_ONCE; r++) {
      Four a = tiles[0][r][down], b = tiles[1][r][across];
#pragma unroll
      for (int i = 0; i < 16; i++) sums[i / 4][i % 4] += a.at[i / 4] * b.at[i % 4];
    }
    __syncthreads();
  }
  if (corner[0] + down >= fours || corner[1] + across >= fours) return;
#pragma unroll
  for (int i = 0; i < 16; i++)
    atomicAdd(gram + (4 * (corner[0] + down) + i / 4) * vectors.stride + 4 * (corner[1] + across) + i % 4,
              (double)sums[i / 4][i % 4]);
}

void VARIANT(gram)(Device *device, const Vectors *vectors, int32_t first, int32_t count, double *gram) {
  constexpr int LONGEST_RUN = 1024;  // Keeps single-precision sums accurate.
  int64_t squares = divide_up(vectors->stride, SQUARE);
  int32_t run = (int32_t)smaller(LONGEST_RUN, round_up(count / device->units + 1, ROWS_AT_ONCE));
  cuda_zero(device, gram, sizeof *gram * vectors->stride * vectors->stride);
  launch(device, add_outer_products, {squares * squares * divide_up(count, run), GRAM_THREADS}, *vectors,
         first, first + count, run, gram);
}
