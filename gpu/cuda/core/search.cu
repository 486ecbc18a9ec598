// The search of core/kernels.h on tensor cores. Each number is split into two halves, and three products
// of halves give single precision. A warp scores 32 queries against 64 candidates at a time; then each lane
// takes one query's scores, and offers the few that can matter to that query's heap.
#include "core/kernels.h"
#include "tensor.cuh"

constexpr int DEPTH = 16, ROWS = 8;  // Of a fragment pair.
constexpr int CANDIDATES = 64, WARPS = 4, BLOCKS = 3;
constexpr int SIZE_EXPONENT = 13;  // Rows are scaled to below 2^13, so that their lower halves stay normal.

// Rows in groups of 8, each group by steps of 16 along the depth, as fragments: two of the upper halves,
// then two of the lower.
struct Packed {
  uint4 *fragments;
  float2 *terms;  // What undoes a row's scaling, and its offset.
};

__global__ static void pack_rows(Precision precision, const Vectors vectors, const int32_t *numbers,
                                 int32_t count, int64_t padded, const float *offsets, bool by_cosine,
                                 Packed packed) {
  const int64_t group = thread_number() / WARP, row = group * ROWS + lane_number() / 4;
  if (row >= padded) return;
  const int steps = vectors.stride / DEPTH;
  const int64_t first = (int64_t)(row >= count ? 0
                                  : numbers    ? numbers[row]
                                               : row) *
                            vectors.stride +
                        lane_number() % 4 * 4;
  auto element = [&](int step, int i) {
    return (float)real_get(precision, vectors.values, first + step * DEPTH + i);
  };
  float size = 0;
  double squares = 0;
  for (int k = 0; k < 4 * steps; k++) {
    float value = element(k / 4, k % 4);
    size = fmaxf(size, fabsf(value));
    if (by_cosine) squares += (double)value * value;
  }
  size = fmaxf(size, __shfl_xor_sync(ALL_LANES, size, 1));
  size = fmaxf(size, __shfl_xor_sync(ALL_LANES, size, 2));
  squares = team_sum(squares, 4);
  float scale = squares > 0 ? (float)((1 << SIZE_EXPONENT) / sqrt(squares)) : scale_for(size, SIZE_EXPONENT);
  if (squares > 0 && !isfinite(scale)) scale = 0;
  for (int step = 0; step < steps; step++) {
    unsigned upper[2], lower[2];
    for (int i = 0; i < 2; i++) {
      float a = scale * element(step, 2 * i), b = scale * element(step, 2 * i + 1);
      __half2 rounded = __floats2half2_rn(a, b);
      upper[i] = bits_of(rounded);
      lower[i] = bits_of(__floats2half2_rn(a - __low2float(rounded), b - __high2float(rounded)));
    }
    packed.fragments[(group * steps + step) * WARP + lane_number()] = {upper[0], upper[1], lower[0],
                                                                       lower[1]};
  }
  if (lane_number() % 4 == 0)
    packed.terms[row] = {by_cosine ? 1.0f / (1 << SIZE_EXPONENT) : 1 / scale, row >= count ? -INFINITY
                                                                              : offsets    ? offsets[row]
                                                                                           : 0};
}

constexpr int PITCH = CANDIDATES + 4;  // Lanes read their rows 16 bytes at a time without conflicts.

__device__ inline void score_tile(const uint4 *queries, const float (&unscales)[4], Packed candidates,
                                  int32_t first, int steps, float (*scores)[PITCH]) {
  const int lane = lane_number();
  const uint4 *others = candidates.fragments + (int64_t)first / ROWS * steps * WARP + lane;
  float sums[2][CANDIDATES / ROWS][4] = {};
#pragma unroll 2
  for (int step = 0; step < steps; step++) {
    unsigned upper[2][4], lower[2][4];
#pragma unroll
    for (int i = 0; i < 4; i++) {
      uint4 a = __ldg(queries + (i * steps + step) * WARP);
      upper[i / 2][i % 2] = a.x, upper[i / 2][i % 2 + 2] = a.y;
      lower[i / 2][i % 2] = a.z, lower[i / 2][i % 2 + 2] = a.w;
    }
#pragma unroll
    for (int j = 0; j < CANDIDATES / ROWS; j++) {
      uint4 b = __ldg(others + (j * steps + step) * WARP);
#pragma unroll
      for (int i = 0; i < 2; i++) {
        multiply_add(sums[i][j], lower[i], b.x, b.y);
        multiply_add(sums[i][j], upper[i], b.z, b.w);
        multiply_add(sums[i][j], upper[i], b.x, b.y);
      }
    }
  }
#pragma unroll
  for (int j = 0; j < CANDIDATES / ROWS; j++) {
    int column = ROWS * j + lane % 4 * 2;
    float4 terms = __ldg((const float4 *)(candidates.terms + first + column));
#pragma unroll
    for (int i = 0; i < 4; i++)
      *(float2 *)&scores[ROWS * i + lane / 4][column] = {
          sums[i / 2][j][i % 2 * 2] * unscales[i] * terms.x + terms.y,
          sums[i / 2][j][i % 2 * 2 + 1] * unscales[i] * terms.z + terms.w};
  }
}

__device__ inline uint64_t those_above(const float *scores, float limit) {
  unsigned words[2] = {};
#pragma unroll
  for (int i = 0; i < CANDIDATES; i += 4) {
    Pack<float, 4> four = *(const Pack<float, 4> *)(scores + i);
#pragma unroll
    for (int k = 0; k < 4; k++)
      if (four.at[k] > limit) words[i / 32] |= 1u << (i + k) % 32;
  }
  return (uint64_t)words[1] << 32 | words[0];
}

__global__ static void __launch_bounds__(WARPS *WARP, BLOCKS)
    search_queries(const Search search, Packed queries, Packed candidates) {
  __shared__ __align__(16) float all_scores[WARPS][WARP][PITCH];
  float(*scores)[PITCH] = all_scores[threadIdx.x / WARP];
  const int64_t query = thread_number(), first_query = query - lane_number();
  const int steps = search.queries.stride / DEPTH;
  const bool present = query < search.count;
  float unscales[4];
  for (int i = 0; i < 4; i++) unscales[i] = queries.terms[first_query + ROWS * i + lane_number() / 4].x;

  Ranked *heap = search.results + query * search.top;
  float to_beat = present ? -INFINITY : INFINITY;
  if (present) heap_clear(heap, search.top);
  // Candidates come in rising order, so one cursor walks the query's exclusions.
  const int32_t *excluded = nullptr, *excluded_end = nullptr;
  if (present && search.excluded.offsets) {
    int32_t row = search.numbers[query] - search.excluded.first_row;
    excluded = search.excluded.indices + search.excluded.offsets[row];
    excluded_end = excluded + row_length(&search.excluded, row);
  }
  auto take = [&] { return excluded != excluded_end ? *excluded++ : INT32_MAX; };
  int32_t next_excluded = take(), after_next = take();

  for (int32_t first = 0; first < search.candidates.count; first += CANDIDATES) {
    score_tile(queries.fragments + first_query / ROWS * steps * WARP + lane_number(), unscales, candidates,
               first, steps, scores);
    __syncwarp();
    uint64_t hopeful = those_above(scores[lane_number()], to_beat);
    for (; next_excluded < first + CANDIDATES; next_excluded = after_next, after_next = take())
      hopeful &= ~(1ull << (next_excluded - first));
    for (; hopeful; hopeful &= hopeful - 1) {
      int i = __ffsll((long long)hopeful) - 1;
      if (scores[lane_number()][i] > to_beat)
        to_beat = heap_replace(heap, search.top, {scores[lane_number()][i], first + i});
    }
    __syncwarp();
  }
  if (present) heap_sort(heap, search.top);
}

static void search_all(Device *device, const Search *search) {
  int64_t rows[2] = {round_up(search->count, WARPS * WARP), round_up(search->candidates.count, CANDIDATES)};
  size_t total = 0, fragments[2], terms[2];
  for (int i = 0; i < 2; i++) {
    fragments[i] = workspace_part(&total, rows[i] * search->queries.stride * sizeof(float));
    terms[i] = workspace_part(&total, rows[i] * sizeof(float2));
  }
  char *room = (char *)device_workspace(device, total);
  Packed queries = {(uint4 *)(room + fragments[0]), (float2 *)(room + terms[0])};
  Packed candidates = {(uint4 *)(room + fragments[1]), (float2 *)(room + terms[1])};
  launch(device, pack_rows, per_thread(4 * rows[0]), search->precision, search->queries, search->numbers,
         search->count, rows[0], nullptr, search->by_cosine, queries);
  launch(device, pack_rows, per_thread(4 * rows[1]), search->precision, search->candidates, nullptr,
         search->candidates.count, rows[1], search->offsets, search->by_cosine, candidates);
  launch(device, search_queries, {rows[0] / (WARPS * WARP), WARPS * WARP}, *search, queries, candidates);
}

__global__ static void pack_words(Packing packing) {
  for (int64_t at = thread_number(); at < packing.count * packing.words; at += thread_count()) {
    int32_t *word = (int32_t *)packing.buffer + (int64_t)packing.rows[at / packing.words] * packing.words +
                    at % packing.words;
    int32_t *place = (int32_t *)packing.packed + at;
    *(packing.back ? word : place) = *(packing.back ? place : word);
  }
}

static void pack_listed(Device *device, const Packing *packing) {
  launch(device, pack_words, strided(device, packing->count * packing->words), *packing);
}

extern "C" __attribute__((visibility("default")))
const CoreKernels VARIANT(core_kernels) = {search_all, pack_listed};
