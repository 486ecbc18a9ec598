// CUB's device-wide algorithms, on the device's queue and in its workspace.
#pragma once

#include "launch.cuh"

// `call(scratch, bytes)` is one of CUB's, which tells its needs when it is given no scratch.
template <typename Call>
static size_t scratch_for(Device *device, Call call) {
  size_t bytes = 0;
  cuda_check(device, call(nullptr, bytes));
  return bytes;
}

template <typename Call>
static void run_in_workspace(Device *device, Call call) {
  size_t bytes = scratch_for(device, call);
  if (void *scratch = device_workspace(device, bytes)) cuda_check(device, call(scratch, bytes));
}
