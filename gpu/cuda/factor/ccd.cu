// Coordinate descent, row by row and column by column.
#include "factor/table.h"
#include "launch.cuh"

// A row of 2^LONG_CLASS ratings gets a block, one of 2^SHORT_CLASS a warp, and a shorter one a thread.
constexpr int MOST_WARPS = 8, LONG_CLASS = 9, SHORT_CLASS = 4;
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
template <bool ALONE>
__global__ static void __launch_bounds__(MOST_WARPS *WARP)
    descend_rows(const View view, const Terms terms, Real *residuals, int32_t first) {
  const int64_t place = first + (ALONE ? thread_number() : blockIdx.x);
  const int member = ALONE ? 0 : threadIdx.x, team = ALONE ? 1 : blockDim.x;
  if (place >= view.ratings.schedule.count) return;
  const Segment row = view.ratings.schedule.segments[place];
  const int64_t number = view.ratings.first_row + row.row, blocks = view.own.stride / COORDINATE_BLOCK;
  const RowTerms penalties = row_terms(&terms, row.length);
  const int32_t *indices = view.ratings.indices + row.begin;
  residuals += row.begin;

  Real bias = ((Real *)view.own.biases)[number], total[1] = {};
  for (int at = member; at < row.length; at += team) total[0] += residuals[at];
  if (!ALONE) block_sum(total);
  Real bias_change = penalties.bias_share * (total[0] - penalties.bias_lambda * bias);
  if (member == 0) ((Real *)view.own.biases)[number] = bias + bias_change;

  // Each pass first applies the changes that the pass before it found.
  Block changes = {};
  for (int block = 0; block * COORDINATE_BLOCK < view.own.width; block++, bias_change = 0) {
    Block *own = (Block *)view.own.values + number * blocks + block, x = *own;
    Real sums[TRIANGLE + COORDINATE_BLOCK] = {};
    for (int at = member; at < row.length; at += team) {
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
    if (!ALONE) block_sum(sums);
    Real gram[COORDINATE_BLOCK][COORDINATE_BLOCK];
#pragma unroll
    for (int k = 0; k < COORDINATE_BLOCK; k++)
#pragma unroll
      for (int j = 0; j <= k; j++) gram[k][j] = sums[k * (k + 1) / 2 + j];
    descend_coordinates(gram, sums + TRIANGLE, penalties.lambda, x.at, changes.at);
#pragma unroll
    for (int k = 0; k < COORDINATE_BLOCK; k++) x.at[k] += changes.at[k];
    if (member == 0) *own = x;
  }
}

void VARIANT(coordinates)(Device *device, const View *view, void *residuals) {
  const Schedule &schedule = view->ratings.schedule;
  int32_t middle = schedule.at_least[LONG_CLASS], last = schedule.at_least[SHORT_CLASS];
  Terms terms = terms_of(&view->objective);
  launch(device, descend_rows<false>, {middle, MOST_WARPS * WARP}, *view, terms, (Real *)residuals, 0);
  launch(device, descend_rows<false>, {last - middle, WARP}, *view, terms, (Real *)residuals, middle);
  launch(device, descend_rows<true>, per_thread(schedule.count - last), *view, terms, (Real *)residuals,
         last);
}

// The sweep moves 10.5 bytes a rating: a narrow index, a residual in and out, and its share of a group's row.
// The other side's three columns would cost a cache line each, so a band of them is kept in shared memory.
constexpr int SWEEP_THREADS = 1024, COLUMNS = 3;
// The removed, the restored and the fitted column at one index, and padding.
using Cell = Pack<Real, 4>;

template <typename Index>
struct Group {
  Pack<Index, GROUP_SIZE> indices;
  Pack<Real, GROUP_SIZE> residuals;
  int32_t row;

  __device__ static Group load(const RankOne &step, int64_t at, int64_t end) {
    if (at >= end) return {{}, {}, -1};
    return {((const Pack<Index, GROUP_SIZE> *)step.bands.indices)[at],
            ((const Pack<Real, GROUP_SIZE> *)step.residuals)[at], step.bands.rows[at]};
  }
};

// Lanes of one row are neighbours, and the first of them adds their sums to the row's.
__device__ inline void add_to_row(const RankOne &step, int32_t row, Fit fit) {
  unsigned heads = __ballot_sync(ALL_LANES, __shfl_up_sync(ALL_LANES, row, 1) != row) | 1;
  unsigned after = heads >> lane_number() >> 1;
  int followers = after ? __ffs(after) - 1 : WARP - 1 - lane_number();
#pragma unroll
  for (int distance = 1; distance < WARP; distance *= 2) {
    Fit other = {__shfl_down_sync(ALL_LANES, fit.slope, distance),
                 __shfl_down_sync(ALL_LANES, fit.curvature, distance)};
    if (distance <= followers) fit = {fit.slope + other.slope, fit.curvature + other.curvature};
  }
  if (row < 0 || !(heads >> lane_number() & 1)) return;
  atomicAdd(&((Fit *)step.fits)[row].slope, fit.slope);
  atomicAdd(&((Fit *)step.fits)[row].curvature, fit.curvature);
}

// A thread takes a group at a time, and asks for its next one before it works.
template <typename Index, typename Window>
__device__ inline void sweep_groups(const RankOne &step, int64_t first, int64_t end, Window window) {
  Group<Index> next = Group<Index>::load(step, first + threadIdx.x, end);
  for (; first < end; first += blockDim.x) {
    Group<Index> group = next;
    int64_t own = step.ratings.first_row + max(group.row, 0);
    Real removed = ((const Real *)step.removed.own)[own], restored = ((const Real *)step.restored.own)[own];
    next = Group<Index>::load(step, first + blockDim.x + threadIdx.x, end);
    Fit fit = {0, 0};
#pragma unroll
    for (int i = 0; i < GROUP_SIZE; i++) {
      Cell other = window(group.indices.at[i]);
      Real &residual = group.residuals.at[i], fitted = other.at[2];
      if (step.shifts) residual = residual + restored * other.at[1] - removed * other.at[0];
      fit = {fit.slope + residual * fitted, fit.curvature + fitted * fitted};
    }
    if (step.shifts && group.row >= 0)
      ((Pack<Real, GROUP_SIZE> *)step.residuals)[first + threadIdx.x] = group.residuals;
    if (step.own) add_to_row(step, group.row, fit);
  }
}

__device__ inline Cell other_at(const RankOne &step, int64_t band, int64_t index) {
  int64_t at = band * step.bands.width + index;
  if (index >= step.bands.width || at >= step.other_count) return {};
  return {{__ldg((const Real *)step.removed.other + at), __ldg((const Real *)step.restored.other + at),
           __ldg((const Real *)step.other + at)}};
}

__device__ inline int64_t block_start(int64_t groups, int block) {
  return smaller(groups, round_up(share_start(groups, gridDim.x, block), WARP));
}

__global__ static void __launch_bounds__(SWEEP_THREADS) sweep_bands(const __grid_constant__ RankOne step) {
  extern __shared__ Pack<Real, 4> shared[];
  Real *columns = shared->at;
  const Bands &bands = step.bands;
  const int pitch = bands.width + 1;
  for (int64_t first = block_start(bands.groups, blockIdx.x), end = block_start(bands.groups, blockIdx.x + 1),
               stop;
       first < end; first = stop) {
    int64_t band = range_of(bands.starts, bands.count, first);
    stop = smaller(end, bands.starts[band + 1]);
#pragma unroll 4
    for (int i = threadIdx.x; i < pitch; i += blockDim.x) {
      Cell cell = other_at(step, band, i);
#pragma unroll
      for (int column = 0; column < COLUMNS; column++) columns[column * pitch + i] = cell.at[column];
    }
    __syncthreads();
    sweep_groups<uint16_t>(step, first, stop, [&](int index) {
      return Cell{{columns[index], columns[pitch + index], columns[2 * pitch + index]}};
    });
    __syncthreads();
  }
}

__global__ static void join_columns(const RankOne step, Cell *cells) {
  int64_t at = thread_number(), pitch = step.bands.width + 1L;
  if (at < step.bands.count * pitch) cells[at] = other_at(step, at / pitch, at % pitch);
}

// Bands that are too wide for shared memory are read from the cache, one access to a rating. So that they fit
// there, all blocks work on one at a time.
template <typename Index>
__global__ static void __launch_bounds__(SWEEP_THREADS)
    sweep_wide_bands(const __grid_constant__ RankOne step, const Cell *__restrict__ cells) {
  for (int band = 0; band < step.bands.count; band++, cells += step.bands.width + 1L) {
    int64_t first = step.bands.starts[band], groups = step.bands.starts[band + 1] - first;
    sweep_groups<Index>(step, first + block_start(groups, blockIdx.x),
                        first + block_start(groups, blockIdx.x + 1), [&](int index) { return cells[index]; });
  }
}

__global__ static void finish_fits(const RankOne step) {
  if (thread_number() < step.ratings.rows) finish_fit(&step, (int32_t)thread_number());
}

int32_t VARIANT(band_width)(const Device *device) {
  int bytes = 0;
  cudaDeviceGetAttribute(&bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, device->index);
  return (int32_t)larger(1, smaller(NARROW_BAND, bytes / (COLUMNS * (int)sizeof(Real)) - 1));
}

void VARIANT(rank_one)(Device *device, const RankOne *step) {
  const Bands &bands = step->bands;
  Launch shape = tuned(device, TUNABLE_SWEEP, {device->units, SWEEP_THREADS},
                       divide_up(bands.groups, SWEEP_THREADS), SWEEP_THREADS);
  if (bands.width <= VARIANT(band_width)(device)) {
    shape.shared_bytes = COLUMNS * (bands.width + 1) * sizeof(Real);
    launch(device, sweep_bands, shape, *step);
  } else {
    int64_t count = bands.count * (bands.width + 1L);
    Cell *cells = (Cell *)device_workspace(device, count * sizeof(Cell));
    launch(device, join_columns, per_thread(count), *step, cells);
    launch(device, bands.width <= NARROW_BAND ? sweep_wide_bands<uint16_t> : sweep_wide_bands<int32_t>, shape,
           *step, cells);
  }
  if (step->own) launch(device, finish_fits, per_thread(step->ratings.rows), *step);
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
