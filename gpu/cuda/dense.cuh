// Products of tall, narrow matrices in full precision. All of a run's take less time than loading cuBLAS
// would.
#pragma once

#include "launch.cuh"

// A block makes TILE × TILE cells of a product, and each of its SIDE × SIDE threads PER_SIDE × PER_SIDE of
// them.
constexpr int SIDE = 16, PER_SIDE = 4, TILE = SIDE * PER_SIDE, DEPTH = 16, TILE_THREADS = SIDE * SIDE;

// Calls store(i, j, the sum over d of left(d, i) × right(d, j)). With ALONG_DEPTH, left's d is contiguous.
template <typename Sum, bool ALONG_DEPTH, typename Left, typename Right, typename Store>
__device__ inline void multiply_block(int depth, Left left, Right right, Store store) {
  __shared__ Sum lefts[DEPTH][TILE + 1], rights[DEPTH][TILE];
  const int y = threadIdx.x / SIDE, x = threadIdx.x % SIDE;
  Sum sums[PER_SIDE][PER_SIDE] = {};
  for (int start = 0; start < depth; start += DEPTH) {
#pragma unroll
    for (int at = threadIdx.x; at < DEPTH * TILE; at += TILE_THREADS) {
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

// A block takes one tile on or above the diagonal, for a slab of rows.
template <typename Sum, typename Value>
__global__ static void __launch_bounds__(TILE_THREADS)
    gram_tiles(const Value *rows, int64_t count, int stride, int slab, double *gram) {
  const int tiles = (int)divide_up(stride, TILE), top = blockIdx.x / tiles % tiles * TILE,
            side = blockIdx.x % tiles * TILE;
  const int64_t first = (int64_t)(blockIdx.x / tiles / tiles) * slab;
  if (side < top) return;
  rows += first * stride;
  multiply_block<Sum, false>(
      (int)smaller(slab, count - first),
      [&](int d, int i) { return top + i < stride ? rows[d * stride + top + i] : 0; },
      [&](int d, int j) { return side + j < stride ? rows[d * stride + side + j] : 0; },
      [&](int i, int j, double sum) {
        if (top + i >= stride || side + j >= stride) return;
        atomicAdd(gram + (top + i) * stride + side + j, sum);
        if (side > top) atomicAdd(gram + (side + j) * stride + top + i, sum);
      });
}

// Sets a stride × stride matrix to the sum of the rows' outer products.
template <typename Sum, typename Value>
static void gram_of(Device *device, const Value *rows, int64_t count, int stride, double *gram) {
  constexpr int LONGEST_SLAB = 1024;  // Keeps single-precision sums accurate.
  int64_t tiles = divide_up(stride, TILE);
  int slab = (int)smaller(LONGEST_SLAB, round_up(count / device->units + 1, DEPTH));
  cuda_zero(device, gram, sizeof *gram * stride * stride);
  launch(device, gram_tiles<Sum, Value>, {divide_up(count, slab) * tiles * tiles, TILE_THREADS}, rows, count,
         stride, slab, gram);
}
