// Conjugate gradients for one row. Every warp of a block holds all the vectors, element lane + 32 i in each
// lane, and does all the vector work itself. So only the product with the matrix needs a barrier.
#pragma once

#include "factor/table.h"
#include "launch.cuh"

template <int N>
struct Spread {
  Real at[N];

  __device__ static Spread load(const Real *values, int length) {
    Spread loaded;
#pragma unroll
    for (int i = 0; i < N; i++)
      loaded.at[i] = lane_number() + WARP * i < length ? values[lane_number() + WARP * i] : 0;
    return loaded;
  }
  __device__ void store(Real *values, int length) const {
#pragma unroll
    for (int i = 0; i < N; i++)
      if (lane_number() + WARP * i < length) values[lane_number() + WARP * i] = at[i];
  }
  __device__ Real dot(const Spread &other) const {
    Real sum = 0;
#pragma unroll
    for (int i = 0; i < N; i++) sum += at[i] * other.at[i];
    return team_sum(sum);
  }
  // this = keep × this + factor × other
  __device__ void blend(Real keep, Real factor, const Spread &other) {
#pragma unroll
    for (int i = 0; i < N; i++) at[i] = keep * at[i] + factor * other.at[i];
  }
};

// `r` comes as the data's matrix times x, less the right-hand side. `sum` and `pulls` are as in RowTerms.
template <int N, typename Product>
__device__ inline void solve_row(const Solve &solve, const Terms &terms, int32_t row_index, int64_t length,
                                 Spread<N> x, Spread<N> r, const Spread<N> &sum, Real pulls,
                                 Product product) {
  RowTerms row = row_terms(&terms, length);
  r.blend(-1, -row.lambda, x);
  r.blend(1, -row.bias_share * (pulls - sum.dot(x)), sum);
  Spread<N> p = r;
  Gradient gradient = gradient_start(r.dot(r), (Real)solve.tolerance);
  for (int step = 0; step < solve.step_limit && gradient.rr > gradient.enough; step++) {
    Spread<N> q = product(p);
    Real along_sum = sum.dot(p), curvature = p.dot(q) - row.bias_share * along_sum * along_sum;
    Real distance = gradient_step(&gradient, curvature, row.lambda);
    q.blend(1, -row.bias_share * along_sum, sum);
    q.blend(1, row.lambda, p);
    x.blend(1, distance, p);
    r.blend(1, -distance, q);
    p.blend(gradient_turn(&gradient, r.dot(r)), 1, r);
  }
  if (warp_number() != 0) return;
  int64_t number = solve.view.ratings.first_row + row_index;
  Real bias = row.bias_share * (pulls - sum.dot(x));
  x.store((Real *)solve.view.own.values + number * solve.view.own.stride, solve.view.own.stride);
  if (lane_number() == 0) ((Real *)solve.view.own.biases)[number] = bias;
}

// Solves the first `count` segments of the schedule on tensor cores. Single precision only.
enum { TENSOR_STRIDE_LIMIT = 192 };
void solve_by_gram(Device *device, const Solve *solve, int32_t count);
