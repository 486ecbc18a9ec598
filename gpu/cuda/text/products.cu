// The sparse and dense products behind word vectors.
#include "dense.cuh"
#include "text/vectors/builds.h"
#include "text/vectors/rules.h"

constexpr int THREADS = 256;

void VARIANT(clear_vectors)(Device *device, const Vectors *vectors) {
  cuda_zero(device, vectors->values, (size_t)vectors->count * vectors->stride * sizeof(float));
}

// A warp takes a stretch of pairs, whatever their rows, and four columns for each lane. So all warps have the
// same work, although rows have from one pair to millions.
constexpr int WARP_PAIRS = 256, WARP_COLUMNS = 4 * WARP, IN_FLIGHT = 8;

__global__ static void __launch_bounds__(THREADS)
    multiply_stretches(const WeightedPairs pairs, const Vectors dense, const Vectors result, int tiles) {
  const int64_t warp = thread_number() / WARP, first = warp / tiles * WARP_PAIRS;
  const int64_t end = smaller(pairs.count, first + WARP_PAIRS);
  const int column = (int)(warp % tiles) * WARP_COLUMNS + 4 * lane_number();
  const bool active = column < dense.width;
  if (first >= end) return;
  int32_t row = pairs.pairs[first].row;
  float4 sum = {};
  auto flush = [&] {
    if (!active) return;
    float *to = row_of(&result, row - pairs.first_row) + column;
#if __CUDA_ARCH__ >= 900 && CUDART_VERSION >= 12010
    atomicAdd((float4 *)to, sum);
#else
    atomicAdd(to, sum.x), atomicAdd(to + 1, sum.y), atomicAdd(to + 2, sum.z), atomicAdd(to + 3, sum.w);
#endif
  };
  for (int64_t start = first; start < end; start += WARP) {
    const Pair mine = pairs.pairs[smaller(start + lane_number(), end - 1)];
    const float my_weight = start + lane_number() < end ? pair_weight(&pairs, mine) : 0;
#pragma unroll 1
    for (int group = 0; group < WARP; group += IN_FLIGHT) {
      float weights[IN_FLIGHT];
      float4 values[IN_FLIGHT];
#pragma unroll
      for (int i = 0; i < IN_FLIGHT; i++) {
        weights[i] = __shfl_sync(ALL_LANES, my_weight, group + i);
        const float *from = row_of(&dense, __shfl_sync(ALL_LANES, mine.column, group + i)) + column;
        values[i] = active && weights[i] != 0 ? __ldg((const float4 *)from) : float4{};
      }
#pragma unroll
      for (int i = 0; i < IN_FLIGHT; i++) {
        if (int32_t next = __shfl_sync(ALL_LANES, mine.row, group + i); next != row) {
          flush();
          row = next;
          sum = {};
        }
        sum = {sum.x + weights[i] * values[i].x, sum.y + weights[i] * values[i].y,
               sum.z + weights[i] * values[i].z, sum.w + weights[i] * values[i].w};
      }
    }
  }
  flush();
}

void VARIANT(multiply_pairs)(Device *device, const WeightedPairs *pairs, const Vectors *dense,
                             const Vectors *result) {
  int tiles = (int)divide_up(dense->width, WARP_COLUMNS);
  launch(device, multiply_stretches, per_thread(divide_up(pairs->count, WARP_PAIRS) * tiles * WARP), *pairs,
         *dense, *result, tiles);
}

__global__ static void scatter_indices(const WeightedPairs pairs, const IndexVectors indices,
                                       const Vectors result) {
  if (thread_number() >= pairs.count) return;
  const Pair pair = pairs.pairs[thread_number()];
  float weight = pair.row >= indices.begin_row && pair.row < indices.end_row ? pair_weight(&pairs, pair) : 0;
  if (weight == 0) return;
  const uint16_t *positions = indices.positions + (int64_t)pair.column * indices.nonzeros;
  float *row = row_of(&result, pair.row - pairs.first_row);
  for (int k = 0; k < indices.nonzeros; k++, weight = -weight) atomicAdd(row + positions[k], weight);
}

void VARIANT(add_indices)(Device *device, const WeightedPairs *pairs, const IndexVectors *indices,
                          const Vectors *result) {
  launch(device, scatter_indices, per_thread(pairs->count), *pairs, *indices, *result);
}

void VARIANT(column_products)(Device *device, const Vectors *vectors, double *products) {
  gram_of<double>(device, (const float *)vectors->values, vectors->count, vectors->stride, products);
}

__global__ static void __launch_bounds__(TILE_THREADS)
    transform_tiles(const Vectors vectors, const float *matrix, const Vectors result, int tiles) {
  const int64_t first = (int64_t)(blockIdx.x / tiles) * TILE;
  const int side = blockIdx.x % tiles * TILE, stride = result.stride;
  multiply_block<float, true>(
      vectors.width,
      [&](int d, int i) { return first + i < vectors.count ? row_of(&vectors, first + i)[d] : 0; },
      [&](int d, int j) { return side + j < stride ? matrix[d * stride + side + j] : 0; },
      [&](int i, int j, float sum) {
        if (first + i < vectors.count && side + j < stride) row_of(&result, first + i)[side + j] = sum;
      });
}

void VARIANT(transform_vectors)(Device *device, const Vectors *vectors, const float *matrix,
                                const Vectors *result) {
  int tiles = (int)divide_up(result->stride, TILE);
  launch(device, transform_tiles, {divide_up(vectors->count, TILE) * tiles, TILE_THREADS}, *vectors, matrix,
         *result, tiles);
}
