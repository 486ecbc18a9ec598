// Tools for all kernels.
#pragma once

#include "core/variant.h"
#include "runtime.h"

constexpr int WARP = 32;
constexpr unsigned ALL_LANES = 0xffffffff;

struct Launch {
  int64_t blocks;
  int threads;
  size_t shared_bytes = 0;
};

// Does nothing for an empty grid, or after a fault.
template <typename... Parameters, typename... Arguments>
static void launch(Device *device, void (*kernel)(Parameters...), Launch shape, Arguments... arguments) {
  constexpr size_t DEFAULT_SHARED_BYTES = 48 << 10;
  if (shape.blocks <= 0 || device->fault) return;
  if (shape.shared_bytes > DEFAULT_SHARED_BYTES)
    cuda_check(device, cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                            (int)shape.shared_bytes));
  kernel<<<(unsigned)shape.blocks, shape.threads, shape.shared_bytes, stream_of(device)>>>(arguments...);
  cuda_check(device, cudaGetLastError());
}

// The shape for a tunable kernel that strides over its work, with any number of whole warps.
static inline Launch tuned(Device *device, Tunable kernel, LaunchShape usual, int64_t most_blocks,
                           int most_threads) {
  LaunchShape shape =
      launch_choose(&device->launches, kernel, usual, {most_blocks, WARP, most_threads, WARP});
  return {shape.groups, shape.size};
}

// One thread for each of `count` things.
static inline Launch per_thread(int64_t count) { return {divide_up(count, 256), 256}; }

// Enough threads to fill the device, for a kernel that strides over `count` things.
static inline Launch strided(const Device *device, int64_t count) {
  return {smaller(divide_up(count, 256), 8 * device->units), 256};
}

static inline int power_of_two_from(int64_t least, int most) {
  int power = 1;
  while (power < least && power < most) power *= 2;
  return power;
}

__device__ inline int64_t thread_number() { return (int64_t)blockIdx.x * blockDim.x + threadIdx.x; }
__device__ inline int64_t thread_count() { return (int64_t)gridDim.x * blockDim.x; }
__device__ inline int lane_number() { return threadIdx.x % WARP; }
// Through a shuffle, the compiler knows that a whole warp takes the same branches on it.
__device__ inline int warp_number() { return __shfl_sync(ALL_LANES, threadIdx.x / WARP, 0); }

// The sum over each group of `team` neighbouring lanes, in all of them. The whole warp has to call it.
template <typename T>
__device__ inline T team_sum(T value, int team = WARP) {
#pragma unroll
  for (int distance = WARP / 2; distance > 0; distance /= 2)
    if (distance < team) value += __shfl_xor_sync(ALL_LANES, value, distance);
  return value;
}

// N values that move together, in 16-byte accesses.
template <typename T, int N>
struct alignas(16) Pack {
  T at[N];
};
