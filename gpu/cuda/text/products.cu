// The sparse and dense products behind word vectors. The dense ones are small beside the sparse one, and all
// of a run's take less time than loading cuBLAS would.
#include "launch.cuh"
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

// A block makes TILE × TILE cells of a product, and each of its SIDE × SIDE threads PER_SIDE × PER_SIDE of
// them.
constexpr int SIDE = 16, PER_SIDE = 4, TILE = SIDE * PER_SIDE, DEPTH = 16, SLAB_ROWS = 1024;

// Calls store(i, j, the sum over d of left(d, i) × right(d, j)). With ALONG_DEPTH, left's d is contiguous.
template <typename Sum, bool ALONG_DEPTH, typename Left, typename Right, typename Store>
__device__ inline void multiply_block(int depth, Left left, Right right, Store store) {
  __shared__ Sum lefts[DEPTH][TILE + 1], rights[DEPTH][TILE];
  const int y = threadIdx.x / SIDE, x = threadIdx.x % SIDE;
  Sum sums[PER_SIDE][PER_SIDE] = {};
  for (int start = 0; start < depth; start += DEPTH) {
#pragma unroll
    for (int at = threadIdx.x; at < DEPTH * TILE; at += THREADS) {
      int d = ALONG_DEPTH ? at % DEPTH : at / TILE, i = ALONG_DEPTH ? at / DEPTH : at % TILE;
      lefts[d][i] = start + d < depth ? left(start + d, i) : 0;
      rights[at / TILE][at % TILE] = start + at / TILE < depth ? right(start + at / TILE, at % TILE) : 0;
    }
    __syncthreads();
#pragma unroll
    for (int d = 0; d < DEPTH; d++)
#pragma unroll
      for (int cell = 0; cell < PER_SIDE * PER_SIDE; cell++)
        sums[cell / PER_SIDE][cell % PER_SIDE] +=
            lefts[d][y + cell / PER_SIDE * SIDE] * rights[d][x + cell % PER_SIDE * SIDE];
    __syncthreads();
  }
#pragma unroll
  for (int cell = 0; cell < PER_SIDE * PER_SIDE; cell++)
    store(y + cell / PER_SIDE * SIDE, x + cell % PER_SIDE * SIDE, sums[cell / PER_SIDE][cell % PER_SIDE]);
}

__global__ static void __launch_bounds__(THREADS)
    gram_tiles(const Vectors vectors, double *products, int tiles) {
  const int top = blockIdx.x / tiles % tiles * TILE, side = blockIdx.x % tiles * TILE,
            stride = vectors.stride;
  const int64_t first = (int64_t)(blockIdx.x / tiles / tiles) * SLAB_ROWS;
  if (side < top) return;
  multiply_block<double, false>(
      (int)smaller(SLAB_ROWS, vectors.count - first),
      [&](int d, int i) { return top + i < stride ? row_of(&vectors, first + d)[top + i] : 0; },
      [&](int d, int j) { return side + j < stride ? row_of(&vectors, first + d)[side + j] : 0; },
      [&](int i, int j, double sum) {
        if (top + i < stride && side + j < stride) atomicAdd(products + (top + i) * stride + side + j, sum);
      });
}

void VARIANT(column_products)(Device *device, const Vectors *vectors, double *products) {
  int tiles = (int)divide_up(vectors->stride, TILE);
  cuda_zero(device, products, (size_t)vectors->stride * vectors->stride * sizeof(double));
  launch(device, gram_tiles, {divide_up(vectors->count, SLAB_ROWS) * tiles * tiles, THREADS}, *vectors,
         products, tiles);
}

__global__ static void __launch_bounds__(THREADS)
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
  launch(device, transform_tiles, {divide_up(vectors->count, TILE) * tiles, THREADS}, *vectors, matrix,
         *result, tiles);
}
