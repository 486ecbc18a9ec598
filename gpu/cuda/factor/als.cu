// Alternating least squares without a Gram matrix: every step reads the row's factors again, from the
// caches. It serves any width and precision, and is the fastest way for short rows.
#include "row_solver.cuh"

constexpr int MOST_WARPS = 8;
// A row of 2^LONG_CLASS ratings gets a whole block, and a shorter one a warp.
constexpr int LONG_CLASS = 8;

template <int N>
struct Totals {
  Spread<N> product, sum;
  Real pulls;
};

// This warp's share of the sum of (weight × y·p) y. The first pass takes pull × y from that, and finds the
// other totals.
template <int N, bool FIRST>
__device__ inline Totals<N> pass(const View &view, const Terms &terms, int64_t begin, int64_t end,
                                 const Spread<N> &p) {
  constexpr int AT_ONCE = N * sizeof(Real) <= 32 ? 4 : 2;
  const int stride = view.other.stride;
  Totals<N> totals = {};
  for (int64_t batch = begin + warp_number() * WARP; batch < end; batch += blockDim.x) {
    int64_t at = batch + lane_number();
    int32_t index = view.ratings.indices[at < end ? at : batch];
    Evidence evidence = {0, 0};
    if (at < end)
      evidence =
          evidence_of(&terms, view.ratings.values[at], FIRST ? ((const Real *)view.other.biases)[index] : 0);
    if (FIRST) totals.pulls += evidence.pull;
    int count = (int)smaller(WARP, end - batch);
    for (int first = 0; first < count; first += AT_ONCE) {
      Spread<N> y[AT_ONCE];
#pragma unroll
      for (int i = 0; i < AT_ONCE; i++)
        y[i] = Spread<N>::load(
            (const Real *)view.other.values + (int64_t)__shfl_sync(ALL_LANES, index, first + i) * stride,
            stride);
#pragma unroll
      for (int i = 0; i < AT_ONCE; i++) {
        Real factor = __shfl_sync(ALL_LANES, evidence.weight, first + i) * y[i].dot(p);
        if (FIRST) factor -= __shfl_sync(ALL_LANES, evidence.pull, first + i);
        if (FIRST) totals.sum.blend(1, first + i < count, y[i]);
        totals.product.blend(1, factor, y[i]);
      }
    }
  }
  if (FIRST) totals.pulls = team_sum(totals.pulls);
  return totals;
}

// Adds this warp's share of a symmetric matrix times p.
template <int N>
__device__ inline void add_product(const Real *matrix, const Vectors &shape, const Spread<N> &p,
                                   Spread<N> &product) {
#pragma unroll
  for (int i = 0; i < N; i++)
#pragma unroll 4
    for (int lane = warp_number(); lane < min(WARP, shape.width - WARP * i); lane += blockDim.x / WARP)
      product.blend(1, __shfl_sync(ALL_LANES, p.at[i], lane),
                    Spread<N>::load(matrix + (WARP * i + lane) * shape.stride, shape.stride));
}

template <int N>
__device__ inline Spread<N> add_warps(Spread<N> mine, Real *room) {
  if (blockDim.x == WARP) return mine;
  mine.store(room + warp_number() * N * WARP, N * WARP);
  __syncthreads();
  Spread<N> total = {};
  for (int warp = 0; warp < blockDim.x / WARP; warp++)
    total.blend(1, 1, Spread<N>::load(room + warp * N * WARP, N * WARP));
  __syncthreads();
  return total;
}

template <int N>
__global__ static void __launch_bounds__(MOST_WARPS *WARP)
    solve_rows(const Solve solve, const Terms terms, const Real *base, int32_t first, int32_t end) {
  extern __shared__ Pack<Real, 4> shared[];
  Real *room = shared->at;
  const View &view = solve.view;
  for (int32_t i = first + blockIdx.x; i < end; i += gridDim.x) {
    // The block that has a split row's first piece takes the whole row.
    Segment segment = view.ratings.schedule.segments[i];
    int64_t begin = view.ratings.offsets[segment.row], stop = view.ratings.offsets[segment.row + 1];
    if (segment.begin != begin) continue;
    auto x = Spread<N>::load(
        (const Real *)view.own.values + (int64_t)(view.ratings.first_row + segment.row) * view.own.stride,
        view.own.stride);
    Totals<N> totals = pass<N, true>(view, terms, begin, stop, x);
    if (base) add_product(base, view.own, x, totals.product);
    Spread<N> r = add_warps(totals.product, room), sum = add_warps(totals.sum, room);
    Real pulls = add_warps(Spread<1>{{totals.pulls}}, room).at[0];
    solve_row(solve, terms, segment.row, stop - begin, x, r, sum, pulls, [&](const Spread<N> &p) {
      Spread<N> product = pass<N, false>(view, terms, begin, stop, p).product;
      if (base) add_product(base, view.own, p, product);
      return add_warps(product, room);
    });
  }
}

__global__ static void narrow(const double *from, int count, Real *to) {
  if (thread_number() < count) to[thread_number()] = (Real)from[thread_number()];
}

template <int N>
static void solve_directly(Device *device, const Solve *solve, int32_t first) {
  const Schedule &schedule = solve->view.ratings.schedule;
  int stride = solve->view.own.stride;
  if constexpr (N * WARP < FACTOR_LIMIT)
    if (stride > N * WARP) return solve_directly<2 * N>(device, solve, first);
  Real *base = solve->gram ? (Real *)device_workspace(device, stride * stride * sizeof(Real)) : nullptr;
  if (base) launch(device, narrow, per_thread(stride * stride), solve->gram, stride * stride, base);
  Terms terms = terms_of(&solve->view.objective);
  int32_t middle = max(first, schedule.at_least[LONG_CLASS]);
  // A warp should have a few batches of a typical row to itself.
  const Matrix &ratings = solve->view.ratings;
  int warps = max(2, power_of_two_from(ratings.count / ratings.rows / (4 * WARP), MOST_WARPS));
  Launch shape = tuned(device, tunable_als(solve->view.own.width), {middle - first, warps * WARP},
                       middle - first, MOST_WARPS * WARP);
  shape.shared_bytes = N * shape.threads * sizeof(Real);
  launch(device, solve_rows<N>, shape, *solve, terms, base, first, middle);
  launch(device, solve_rows<N>, {smaller(schedule.count - middle, 1024 * device->units), WARP}, *solve, terms,
         base, middle, schedule.count);
}

// Short enough that the longest piece is a small part of one block's work, as wide rows have fewer blocks.
int64_t VARIANT(segment_limit)(const Device *device, const View *view) {
  return round_up(larger(1024, view->ratings.count * view->own.stride / device->units / 2048), WARP);
}

void VARIANT(solve)(Device *device, const Solve *solve) {
  const Schedule &schedule = solve->view.ratings.schedule;
  int stride = solve->view.own.stride;
  int32_t by_gram = 0;
  if (sizeof(Real) == sizeof(float) && solve->coarse && stride <= TENSOR_STRIDE_LIMIT) {
    // The implicit model multiplies by a full matrix in every step anyway.
    int shortest_class = solve->gram || stride <= 48 ? 0 : stride <= 128 ? 4 : 5;
    solve_by_gram(device, solve, by_gram = schedule.at_least[shortest_class]);
  }
  if (by_gram < schedule.count) solve_directly<1>(device, solve, by_gram);
}
