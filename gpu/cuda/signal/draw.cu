// Makes dictionaries and test signals on the device.
#include "launch.cuh"
#include "signal/rules.h"

namespace {

// A warp for each row.
__global__ void draw(Dictionary dictionary, int64_t rows, uint64_t key, int64_t first_copy) {
  int64_t row = thread_number() / WARP;
  if (row >= rows) return;
  Real *values = (Real *)dictionary.rows + row * dictionary.stride, energy = 0;
  for (int first = 4 * lane_number(); first < dictionary.length; first += 4 * WARP) {
    Pack<Real, 4> four = {};
    draw_four(&dictionary, key, first_copy, row, first, four.at);
    for (Real value : four.at) energy += value * value;
    *(Pack<Real, 4> *)(values + first) = four;
  }
  Real scale = drawn_scale(&dictionary, team_sum(energy));
  __syncwarp();
  for (int e = lane_number(); e < dictionary.length; e += WARP) values[e] *= scale;
}

__global__ void mix(Pursuit pursuit, int32_t sparsity, const int32_t *atoms, const Real *weights) {
  int64_t at = thread_number(), stride = pursuit.dictionary.stride;
  if (at < pursuit.count * stride)
    ((Real *)pursuit.residuals)[at] += mixed(&pursuit, sparsity, atoms, weights, at / stride, at % stride);
}

}  // namespace

void VARIANT(signal_draw)(Device *device, const Dictionary *dictionary, int32_t copies, uint64_t key,
                          int64_t first_copy) {
  int64_t rows = copies * row_count(dictionary);
  launch(device, draw, per_thread(rows * WARP), *dictionary, rows, key, first_copy);
}

void VARIANT(signal_mix)(Device *device, const Pursuit *pursuit, int32_t sparsity, const int32_t *atoms,
                         const void *weights) {
  launch(device, mix, per_thread((int64_t)pursuit->count * pursuit->dictionary.stride), *pursuit, sparsity,
         atoms, (const Real *)weights);
}
