// A dictionary's forms on the GPU: half precision for the screen, and the Gram matrix, which spares OMP one
// of its two passes over the chosen atoms.
#include "screen.cuh"

namespace {

__global__ void round_rows(Dictionary dictionary, int64_t loads) {
  int64_t at = thread_number();
  if (at >= loads) return;
  int slices = slice_count(&dictionary), first = at / TILE_LOADS % slices * DEPTH + at % 4 * 8;
  int64_t row = at / TILE_LOADS / slices * TILE + at % TILE_LOADS / 4;
  const Real *values = (const Real *)dictionary.rows + row * dictionary.stride;
  auto pair = [&](int i) {
    return rounded_pair(values, row < row_count(&dictionary) ? dictionary.stride : 0, first + 2 * i, 1);
  };
  ((uint4 *)dictionary.screen)[at] = {pair(0), pair(1), pair(2), pair(3)};
}

// A block of SIDE × SIDE threads makes one tile of the lower triangle.
constexpr int SIDE = 16, SHARE = TILE / SIDE;

__global__ __launch_bounds__(SIDE *SIDE) void fill_gram(Dictionary dictionary, int tiles) {
  __shared__ Reals stage[2][ROW_ALIGNMENT][TILE / PACKED + 1];
  const int64_t rows = row_count(&dictionary),
                firsts[2] = {blockIdx.x / tiles * TILE, blockIdx.x % tiles * TILE};
  if (firsts[1] > firsts[0]) return;
  const int places[2] = {(int)threadIdx.x / SIDE, (int)threadIdx.x % SIDE};
  Real sums[SHARE][SHARE] = {};
  for (int depth = 0; depth < dictionary.stride; depth += ROW_ALIGNMENT) {
    __syncthreads();
#pragma unroll
    for (int i = 0; i < 2 * SHARE; i++) {
      int row = i / 2 * SIDE + places[0];
      stage[i % 2][places[1]][row / PACKED].at[row % PACKED] =
          ((const Real *)dictionary
               .rows)[smaller(firsts[i % 2] + row, rows - 1) * dictionary.stride + depth + places[1]];
    }
    __syncthreads();
#pragma unroll 4
    for (int e = 0; e < ROW_ALIGNMENT; e++) {
      Reals values[2][SHARE / PACKED];
      for (int side = 0; side < 2; side++)
        for (int p = 0; p < SHARE / PACKED; p++) values[side][p] = stage[side][e][p * SIDE + places[side]];
#pragma unroll
      for (int i = 0; i < SHARE; i++)
#pragma unroll
        for (int j = 0; j < SHARE; j++)
          sums[i][j] += values[0][i / PACKED].at[i % PACKED] * values[1][j / PACKED].at[j % PACKED];
    }
  }
  auto number = [&](int side, int i) {
    return firsts[side] + (i / PACKED * SIDE + places[side]) * PACKED + i % PACKED;
  };
#pragma unroll
  for (int i = 0; i < SHARE; i++)
#pragma unroll
    for (int j = 0; j < SHARE; j++)
      if (number(0, i) < rows && number(1, j) <= number(0, i))
        ((Real *)dictionary.gram)[triangle(number(0, i)) + number(1, j)] = sums[i][j];
}

// Both costs are for one element of a pair of rows: a product, against a load that takes as long as a dozen.
bool repays_gram(const Dictionary *dictionary, const Outlook *outlook) {
  constexpr double PRODUCTS_PER_LOAD = 12;
  double entries = (double)triangle(row_count(dictionary)), chosen = outlook->steps * dictionary->parts;
  return outlook->method == PURSUIT_OMP && entries * sizeof(Real) <= (double)outlook->room &&
         entries < outlook->signals * chosen * chosen / 2 * PRODUCTS_PER_LOAD;
}

}  // namespace

void VARIANT(signal_prepare)(Device *device, Dictionary *dictionary, const Outlook *outlook) {
  if (!dictionary->rows) return VARIANT(open_transform)(device, dictionary, outlook->batch);
  int64_t tiles = divide_up(row_count(dictionary), TILE),
          loads = tiles * slice_count(dictionary) * TILE_LOADS;
  dictionary->screen = device_allocate(device, dictionary->screen_bytes = loads * sizeof(uint4));
  if (!dictionary->screen) cuda_check(device, cudaErrorMemoryAllocation);
  launch(device, round_rows, per_thread(loads), *dictionary, loads);
  if (repays_gram(dictionary, outlook))
    dictionary->gram =
        device_allocate(device, dictionary->gram_bytes = triangle(row_count(dictionary)) * sizeof(Real));
  if (dictionary->gram) launch(device, fill_gram, {tiles * tiles, SIDE * SIDE}, *dictionary, (int)tiles);
}

size_t VARIANT(signal_shared_bytes)(const Dictionary *dictionary, const Outlook *outlook) { return 0; }

void VARIANT(signal_release)(Device *device, Dictionary *dictionary) {
  VARIANT(close_transform)(dictionary);
  device_release(device, dictionary->screen, dictionary->screen_bytes);
  device_release(device, dictionary->gram, dictionary->gram_bytes);
}
