// Tensor cores correlate in half precision, only to rule atoms out. All that come within the rounding's bound
// of the best are scored again in full precision, so the choice is the exact one.
#pragma once

#include "step.cuh"
#include "tensor.cuh"

// Half-precision rows lie in tiles of TILE rows by DEPTH elements, in the order in which lanes read them. A
// lane's 16 bytes of a dictionary are eight neighbouring elements of one row.
constexpr int TILE = 128, DEPTH = 32, TILE_LOADS = TILE * DEPTH / 8;

PORTABLE int slice_count(const Dictionary *dictionary) { return (dictionary->stride + DEPTH - 1) / DEPTH; }

// Two elements from `first` on, scaled and rounded.
__device__ inline unsigned rounded_pair(const Real *row, int stride, int first, Real scale) {
  return first < stride ? bits_of(__floats2half2_rn(float(row[first] * scale), float(row[first + 1] * scale)))
                        : 0;
}

// The two best keys so far. A key is a squared correlation with a place in its low bits.
struct Leaders {
  static constexpr int PLACES = 512;
  int first = 0, second = 0;

  __device__ void enter(int key) {
    second = max(second, min(first, key));
    first = max(first, key);
  }

  __device__ void merge(Leaders other) {
    second = max(second, other.second);
    enter(other.first);
  }

  __device__ void merge_lane(int distance) {
    merge({__shfl_xor_sync(ALL_LANES, first, distance), __shfl_xor_sync(ALL_LANES, second, distance)});
  }

  // Two neighbouring rows' products, at `place` and the next.
  template <int PARTS>
  __device__ void enter_pair(float even, float odd, int place) {
    enter((__float_as_int(PARTS == 2 ? even * even + odd * odd : even * even) & -PLACES) | place);
    if (PARTS == 1) enter((__float_as_int(odd * odd) & -PLACES) | (place + 1));
  }

  __device__ int place() const { return first & (PLACES - 1); }
};

// The lowest key that the true best can have. Rounding two unit vectors moves their product by at most 2^-10,
// and a complex one by √2 times that; both the leader and its rival may be off.
__device__ inline int lowest_rival(int best_key, int parts) {
  float lowest = sqrtf(__int_as_float(best_key)) - (parts == 2 ? 0.003f : 0.0022f);
  return lowest > 0 ? __float_as_int(lowest * lowest) : 0;
}

// The rest is for the dictionary's other forms.
void VARIANT(open_transform)(Device *device, Dictionary *dictionary, int32_t batch);
void VARIANT(close_transform)(Dictionary *dictionary);
void VARIANT(choose_by_transform)(Device *device, const Pursuit *pursuit);
