// Coordinate descent, row by row and column by column.
#include "factor/rules.h"
#include "launch.cuh"

constexpr int MOST_WARPS = 8, LONG_CLASS = 9;  // A row of 2^LONG_CLASS ratings gets a block, not a warp.
constexpr int TRIANGLE = COORDINATE_BLOCK * (COORDINATE_BLOCK + 1) / 2;
using Block = Pack<Real, COORDINATE_BLOCK>;

template <int N>
__device__ inline void block_sum(Real (&values)[N]) {
  __shared__ Real parts[N][MOST_WARPS];
#pragma unroll
  for (int i = 0; i < N; i++) values[i] = team_sum(values[i]);
  if (blockDim.x > WARP) {
#pragma unroll
    for (int i = 0; i < N; i++)
      if (lane_number() == 0) parts[i][threadIdx.x / WARP] = values[i];
    __syncthreads();
#pragma unroll
    for (int i = 0; i < N; i++) values[i] = team_sum(parts[i][threadIdx.x % MOST_WARPS], MOST_WARPS);
  }
  __syncthreads();
}

// A thread always takes the same ratings, so the residuals need no barrier.
__global__ static void __launch_bounds__(MOST_WARPS *WARP)
    descend_rows(const View view, const Terms terms, Real *residuals, int32_t first) {
  const Segment row = view.ratings.schedule.segments[first + blockIdx.x];
  const int64_t number = view.ratings.first_row + row.row, blocks = view.own.stride / COORDINATE_BLOCK;
  const RowTerms penalties = row_terms(&terms, row.length);
  const int32_t *indices = view.ratings.indices + row.begin;
  residuals += row.begin;

  Real bias = ((Real *)view.own.biases)[number], total[1] = {};
  for (int at = threadIdx.x; at < row.length; at += blockDim.x) total[0] += residuals[at];
  block_sum(total);
  Real bias_change = penalties.bias_share * (total[0] - penalties.bias_lambda * bias);
  if (threadIdx.x == 0) ((Real *)view.own.biases)[number] = bias + bias_change;

  // Each pass first applies the changes that the pass before it found.
  Block changes = {};
  for (int block = 0; block * COORDINATE_BLOCK < view.own.width; block++, bias_change = 0) {
    Block *own = (Block *)view.own.values + number * blocks + block, x = *own;
    Real sums[TRIANGLE + COORDINATE_BLOCK] = {};
    for (int at = threadIdx.x; at < row.length; at += blockDim.x) {
      const Block *other = (const Block *)view.other.values + indices[at] * blocks + block;
      Block y = *other, earlier = other[block ? -1 : 0];
      Real residual = residuals[at] - bias_change;
#pragma unroll
      for (int k = 0; k < COORDINATE_BLOCK; k++) residual -= changes.at[k] * earlier.at[k];
      residuals[at] = residual;
#pragma unroll
      for (int k = 0; k < COORDINATE_BLOCK; k++) {
        sums[TRIANGLE + k] += residual * y.at[k];
#pragma unroll
        for (int j = 0; j <= k; j++) sums[k * (k + 1) / 2 + j] += y.at[k] * y.at[j];
      }
    }
    block_sum(sums);
    Real gram[COORDINATE_BLOCK][COORDINATE_BLOCK];
#pragma unroll
    for (int k = 0; k < COORDINATE_BLOCK; k++)
#pragma unroll
      for (int j = 0; j <= k; j++) gram[k][j] = sums[k * (k + 1) / 2 + j];
    descend_coordinates(gram, sums + TRIANGLE, penalties.lambda, x.at, changes.at);
#pragma unroll
    for (int k = 0; k < COORDINATE_BLOCK; k++) x.at[k] += changes.at[k];
    if (threadIdx.x == 0) *own = x;
  }
}

void VARIANT(coordinates)(Device *device, const View *view, void *residuals) {
  const Schedule &schedule = view->ratings.schedule;
  int32_t long_rows = schedule.at_least[LONG_CLASS];
  Terms terms = terms_of(&view->objective);
  launch(device, descend_rows, {long_rows, MOST_WARPS * WARP}, *view, terms, (Real *)residuals, 0);
  launch(device, descend_rows, {schedule.count - long_rows, WARP}, *view, terms, (Real *)residuals,
         long_rows);
}

// The sweep moves 12 bytes a rating: an index, and a residual in and out. The other side's three columns
// would cost a cache line each, so a band of them is kept in shared memory.
constexpr int SWEEP_THREADS = 1024, COLUMNS = 3;

struct Window {
  const Real *removed, *restored, *fitted;
};

template <int TEAM>
__device__ inline Fit sweep_segment(const RankOne &step, Window window, int32_t origin, int64_t begin,
                                    int length, Real removed, Real restored) {
  constexpr int AT_ONCE = TEAM == 4 ? 4 : 8;  // Loads in flight for each lane.
  const int32_t *indices = step.ratings.indices + begin;
  Real *residuals = (Real *)step.residuals + begin;
  Fit fit = {0, 0};
  for (int first = threadIdx.x % TEAM; first < length; first += AT_ONCE * TEAM) {
    int32_t index[AT_ONCE];
    Real residual[AT_ONCE];
#pragma unroll
    for (int i = 0; i < AT_ONCE; i++)
      if (first + i * TEAM < length) {
        index[i] = __ldcs(indices + first + i * TEAM);
        residual[i] = __ldcs(residuals + first + i * TEAM);
      }
#pragma unroll
    for (int i = 0; i < AT_ONCE; i++) {
      if (first + i * TEAM >= length) break;
      int32_t at = index[i] - origin;
      if (step.shifts) {
        residual[i] = residual[i] + restored * window.restored[at] - removed * window.removed[at];
        residuals[first + i * TEAM] = residual[i];
      }
      Real fitted = window.fitted[at];
      fit.slope += residual[i] * fitted;
      fit.curvature += fitted * fitted;
    }
  }
  return {team_sum(fit.slope, TEAM), team_sum(fit.curvature, TEAM)};
}

// Each lane fetches one segment's numbers, and then its team works through them all.
template <int TEAM>
__device__ inline void sweep_segments(const RankOne &step, Window window, int32_t origin, int32_t first,
                                      int32_t end, Fit *fits) {
  constexpr int TEAMS = SWEEP_THREADS / TEAM;
  const int member = threadIdx.x % TEAM;
  for (; first < end; first += SWEEP_THREADS) {
    int32_t mine = first + member * TEAMS + threadIdx.x / TEAM;
    Segment segment = mine < end ? step.bands.segments[mine] : Segment{};
    Real removed = ((const Real *)step.removed.own)[step.ratings.first_row + segment.row];
    Real restored = ((const Real *)step.restored.own)[step.ratings.first_row + segment.row];
    Fit kept = {0, 0};
    for (int i = 0; i < TEAM && first + i * TEAMS < end; i++) {
      Fit fit = sweep_segment<TEAM>(step, window, origin, __shfl_sync(ALL_LANES, segment.begin, i, TEAM),
                                    __shfl_sync(ALL_LANES, segment.length, i, TEAM),
                                    __shfl_sync(ALL_LANES, removed, i, TEAM),
                                    __shfl_sync(ALL_LANES, restored, i, TEAM));
      if (i == member) kept = fit;
    }
    if (mine < end) fits[step.bands.slots[mine]] = kept;
  }
}

template <int TEAM>
__global__ static void __launch_bounds__(SWEEP_THREADS)
    sweep_task(const __grid_constant__ RankOne step, bool in_shared, Fit *fits) {
  extern __shared__ Pack<Real, 4> shared[];
  const Bands &bands = step.bands;
  const Window whole = {(const Real *)step.removed.other, (const Real *)step.restored.other,
                        (const Real *)step.other};
  int32_t first = bands.task_starts[blockIdx.x], end = bands.task_starts[blockIdx.x + 1];
  if (!in_shared) return sweep_segments<TEAM>(step, whole, 0, first, end, fits);
  Real *removed = shared->at, *restored = removed + bands.width, *fitted = restored + bands.width;
  while (first < end) {
    int32_t band = step.ratings.indices[bands.segments[first].begin] / bands.width;
    int32_t origin = band * bands.width, stop = min(end, bands.band_starts[band + 1]);
#pragma unroll 4
    for (int i = threadIdx.x; i < min(bands.width, step.other_count - origin); i += SWEEP_THREADS) {
      removed[i] = __ldg(whole.removed + origin + i);
      restored[i] = __ldg(whole.restored + origin + i);
      fitted[i] = __ldg(whole.fitted + origin + i);
    }
    __syncthreads();
    sweep_segments<TEAM>(step, {removed, restored, fitted}, origin, first, stop, fits);
    __syncthreads();
    first = stop;
  }
}

__global__ static void finish_fits(const RankOne step, const Fit *fits) {
  if (thread_number() < step.ratings.rows) finish_fit(&step, fits, (int32_t)thread_number());
}

void VARIANT(band_shape)(const Device *device, int32_t *width, int32_t *task_count) {
  int bytes = 0;
  cudaDeviceGetAttribute(&bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, device->index);
  *width = (int32_t)larger(1, knob("K_BAND", bytes) / (COLUMNS * sizeof(Real)));
  *task_count = device->units * knob("K_TASKS", 1);
}

void VARIANT(rank_one)(Device *device, const RankOne *step) {
  constexpr int SHORT_SEGMENT = 48;
  const Bands &bands = step->bands;
  Fit *fits = (Fit *)device_workspace(device, bands.segment_count * sizeof(Fit));
  int32_t widest = 0, task_count = 0;
  VARIANT(band_shape)(device, &widest, &task_count);
  bool in_shared = bands.width <= widest,
       is_short = step->ratings.count < (int64_t)SHORT_SEGMENT * bands.segment_count;
  launch(device,
         is_short                    ? sweep_task<4>
         : knob("K_SWEEP", 32) == 16 ? sweep_task<16>
                                     : sweep_task<WARP>,
         {bands.task_count, SWEEP_THREADS, in_shared ? COLUMNS * bands.width * sizeof(Real) : 0}, *step,
         in_shared, fits);
  if (step->own) launch(device, finish_fits, per_thread(step->ratings.rows), *step, fits);
}

__global__ static void copy_cells(const Vectors vectors, int k, Real *column, bool back) {
  int64_t row = thread_number();
  if (row >= vectors.count) return;
  Real *cell = (Real *)vectors.values + row * vectors.stride + k;
  *(back ? cell : column + row) = back ? column[row] : *cell;
}

void VARIANT(copy_column)(Device *device, const Vectors *vectors, int k, void *column, bool back) {
  launch(device, copy_cells, per_thread(vectors->count), *vectors, k, (Real *)column, back);
}
