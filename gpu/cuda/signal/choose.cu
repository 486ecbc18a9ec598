// Finds each signal's best atom. The scores never reach memory: only the two leaders of every 64 rows do.
#include "screen.cuh"

namespace {

constexpr int WARP_TILE = 64, SCREEN_THREADS = 4 * WARP, STAGES = 3, RESIDENT_BLOCKS = 2;

// Each load is the left operand of one multiply_add: four elements of two signals, eight apart.
__global__ void round_residuals(Pursuit pursuit, uint4 *rounded, int64_t loads) {
  int64_t at = thread_number();
  if (at >= loads) return;
  int slices = slice_count(&pursuit.dictionary), stride = pursuit.dictionary.stride;
  int first = at / TILE_LOADS % slices * DEPTH + at % 4 * 8 + at / WARP % 2 * 4;
  int64_t top = at / TILE_LOADS / slices * TILE + at % TILE_LOADS / (2 * WARP) * 16 + at % WARP / 4;
  unsigned pairs[2][2] = {};
  for (int half = 0; half < 2; half++) {
    int64_t signal = top + 8 * half;
    if (signal >= pursuit.count || pursuit.standings[signal].state != SIGNAL_RUNNING) continue;
    Real scale = rsqrtf(pursuit.standings[signal].energy);
    for (int i = 0; i < 2; i++)
      pairs[half][i] =
          rounded_pair((const Real *)pursuit.residuals + signal * stride, stride, first + 2 * i, scale);
  }
  rounded[at] = {pairs[0][0], pairs[1][0], pairs[0][1], pairs[1][1]};
}

struct Screening {
  const uint4 *residuals;
  int2 *leaders;  // By signal, then stretch of WARP_TILE rows.
  int signal_tiles, row_tiles, tiles_per_block;
};

template <int PARTS>
__device__ inline void write_leaders(const float (&sums)[4][8][4], int2 *leaders, int stretches) {
#pragma unroll
  for (int m = 0; m < 8; m++) {
    Leaders mine;
#pragma unroll
    for (int n = 0; n < 8; n++)
      mine.enter_pair<PARTS>(sums[m / 2][n][m % 2 * 2], sums[m / 2][n][m % 2 * 2 + 1], 8 * n);
    mine.first |= lane_number() % 4 * 2;
#pragma unroll
    for (int distance = 1; distance < 4; distance *= 2) mine.merge_lane(distance);
    if (lane_number() % 4 == 0)
      leaders[(int64_t)(8 * m + lane_number() / 4) * stretches] = {mine.first, mine.second};
  }
}

// A block takes one tile of signals through several tiles of rows, without letting its pipeline drain.
template <int PARTS>
__global__ __launch_bounds__(SCREEN_THREADS, RESIDENT_BLOCKS) void screen(Pursuit pursuit, Screening work) {
  extern __shared__ uint4 stages[];
  int signal_tile = blockIdx.x % work.signal_tiles,
      first_tile = blockIdx.x / work.signal_tiles * work.tiles_per_block;
  int signal = signal_tile * TILE + threadIdx.x;
  if (!__syncthreads_or(signal < pursuit.count && pursuit.standings[signal].state == SIGNAL_RUNNING)) return;

  const int slices = slice_count(&pursuit.dictionary),
            tiles = min(work.tiles_per_block, work.row_tiles - first_tile);
  const uint4 *left = work.residuals + (int64_t)signal_tile * slices * TILE_LOADS + threadIdx.x;
  const uint4 *right =
      (const uint4 *)pursuit.dictionary.screen + (int64_t)first_tile * slices * TILE_LOADS + threadIdx.x;
  int unread = tiles * slices, next_slice = 0, next_stage = 0, stage = 0;
  auto read_ahead = [&] {
    if (unread-- > 0) {
      uint4 *to = stages + next_stage * 2 * TILE_LOADS + threadIdx.x;
#pragma unroll
      for (int i = 0; i < TILE_LOADS; i += SCREEN_THREADS) {
        copy_later(to + i, left + next_slice * TILE_LOADS + i, true);
        copy_later(to + TILE_LOADS + i, right + i, true);
      }
      right += TILE_LOADS;
      next_slice = next_slice + 1 == slices ? 0 : next_slice + 1;
      next_stage = next_stage + 1 == STAGES ? 0 : next_stage + 1;
    }
    end_copy_group();
  };
  for (int i = 1; i < STAGES; i++) read_ahead();

  const int down = warp_number() / 2, across = warp_number() % 2;
  for (int tile = first_tile; tile < first_tile + tiles; tile++) {
    float sums[4][8][4] = {};
    for (int slice = 0; slice < slices; slice++, stage = stage + 1 == STAGES ? 0 : stage + 1) {
      await_copies<STAGES - 2>();
      __syncthreads();
      const uint4 *signals = stages + stage * 2 * TILE_LOADS + down * TILE_LOADS / 2 + lane_number();
      const uint4 *rows = stages + (stage * 2 + 1) * TILE_LOADS + across * TILE_LOADS / 2 + lane_number();
      uint4 a[8], b[8];
#pragma unroll
      for (int i = 0; i < 8; i++) a[i] = signals[i * WARP], b[i] = rows[i * WARP];
      read_ahead();
#pragma unroll
      for (int m = 0; m < 8; m++)
#pragma unroll
        for (int n = 0; n < 8; n++)
          multiply_add(sums[m / 2][n], {a[m].x, a[m].y, a[m].z, a[m].w}, m % 2 ? b[n].z : b[n].x,
                       m % 2 ? b[n].w : b[n].y);
    }
    int stretches = 2 * work.row_tiles;
    write_leaders<PARTS>(
        sums, work.leaders + (int64_t)(signal_tile * TILE + down * WARP_TILE) * stretches + 2 * tile + across,
        stretches);
  }
}

// A block for each signal, whose warps all find the rivals for themselves. A stretch whose second is in the
// running too is scored whole. A leader without rivals needs its score only if other ranks make offers.
__global__ __launch_bounds__(512, 2) void rescore(Pursuit pursuit, Screening work) {
  const Dictionary &dictionary = pursuit.dictionary;
  const int stretches = 2 * work.row_tiles;
  const int2 *leaders = work.leaders + (int64_t)blockIdx.x * stretches;
  if (pursuit.standings[blockIdx.x].state != SIGNAL_RUNNING) return;
  Leaders mine;
  int stretch = 0;
#pragma unroll 4
  for (int i = lane_number(); i < stretches; i += WARP) {
    int2 found = leaders[i];
    if (found.x > mine.first) stretch = i;
    mine.merge({found.x, found.y});
  }
  Leaders top = mine;
  for (int distance = 1; distance < WARP; distance *= 2) top.merge_lane(distance);
  const int lowest = lowest_rival(top.first, dictionary.parts);
  Offer *offer = pursuit.offers + (int64_t)pursuit.rank * pursuit.count + blockIdx.x;
  if (top.second < lowest && pursuit.ranks == 1) {
    if (threadIdx.x < WARP && mine.first == top.first)
      offer->atom = (stretch * WARP_TILE + top.place()) / dictionary.parts;
    return;
  }
  Track track = track_of(&pursuit, blockIdx.x);
  Scored best;
  for (int first = 0; first < stretches; first += WARP) {
    int2 entry = first + lane_number() < stretches ? leaders[first + lane_number()] : int2{-1, -1};
    for (unsigned rivals = __ballot_sync(ALL_LANES, entry.x >= lowest); rivals; rivals &= rivals - 1) {
      int lane = __ffs(rivals) - 1;
      Leaders found = {__shfl_sync(ALL_LANES, entry.x, lane), __shfl_sync(ALL_LANES, entry.y, lane)};
      bool whole = found.second >= lowest;
      int atom = ((first + lane) * WARP_TILE + (whole ? 0 : found.place())) / dictionary.parts;
      score_atoms<Block>(
          dictionary, track, whole ? WARP_TILE / dictionary.parts : 1, [&](int i) { return atom + i; }, best);
    }
  }
  best = Block::best(best);
  if (threadIdx.x == 0) *offer = {best.score, dictionary.first + best.atom};
}

// The number of tiles for each block that ends soonest. Blocks run in waves, and starting one costs half a
// tile.
int best_run(const Device *device, const Screening &work) {
  constexpr int LONGEST = 32;
  auto cost = [&](int tiles) {
    return divide_up(work.signal_tiles * divide_up(work.row_tiles, tiles), RESIDENT_BLOCKS * device->units) *
           (2 * tiles + 1);
  };
  int best = 1;
  for (int tiles = 2; tiles <= min(LONGEST, work.row_tiles); tiles++)
    if (cost(tiles) < cost(best)) best = tiles;
  return best;
}

}  // namespace

void VARIANT(signal_choose)(Device *device, const Pursuit *pursuit) {
  const Dictionary *dictionary = &pursuit->dictionary;
  if (!dictionary->rows) return VARIANT(choose_by_transform)(device, pursuit);
  Screening work = {};
  work.signal_tiles = (int)divide_up(pursuit->count, TILE);
  work.row_tiles = (int)divide_up(row_count(dictionary), TILE);
  work.tiles_per_block = best_run(device, work);
  int64_t loads = (int64_t)work.signal_tiles * slice_count(dictionary) * TILE_LOADS;
  size_t bytes = 0, rounded = workspace_part(&bytes, loads * sizeof(uint4));
  size_t leaders =
      workspace_part(&bytes, (size_t)work.signal_tiles * TILE * 2 * work.row_tiles * sizeof(int2));
  char *workspace = (char *)device_workspace(device, bytes);
  if (!workspace) return;
  work.residuals = (uint4 *)(workspace + rounded);
  work.leaders = (int2 *)(workspace + leaders);
  launch(device, round_residuals, per_thread(loads), *pursuit, (uint4 *)(workspace + rounded), loads);
  launch(device, dictionary->parts == 2 ? screen<2> : screen<1>,
         {work.signal_tiles * divide_up(work.row_tiles, work.tiles_per_block), SCREEN_THREADS,
          STAGES * 2 * TILE_LOADS * sizeof(uint4)},
         *pursuit, work);
  launch(device, rescore, {pursuit->count, min(512, 2 * threads_for(*dictionary))}, *pursuit, work);
}
