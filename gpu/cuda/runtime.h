// What the kernels' launchers need from the runtime.
#pragma once

#include <cuda_runtime_api.h>

#include "core/backend.h"

static inline cudaStream_t stream_of(const Device *device) { return (cudaStream_t)device->stream; }

// Keeps the first error as the device's fault. Returns whether all is still well.
static inline bool cuda_check(Device *device, cudaError_t error) {
  if (error != cudaSuccess && !device->fault) device->fault = cudaGetErrorString(error);
  return !device->fault;
}

static inline void cuda_zero(Device *device, void *buffer, size_t bytes) {
  cuda_check(device, cudaMemsetAsync(buffer, 0, bytes, stream_of(device)));
}
