// The kernels whose launch shape is free: the user or a measurement may choose it.
#pragma once

#include "core/basics.h"

// Work-groups (CUDA's blocks), and the threads in each. 0 leaves either to the back end.
typedef struct {
  int64_t groups;
  int size;
} LaunchShape;

// The best shape for ALS depends on the number of factors: up to 16, up to 64, or more.
typedef enum {
  TUNABLE_ALS_NARROW,
  TUNABLE_ALS_MEDIUM,
  TUNABLE_ALS_WIDE,
  TUNABLE_SWEEP,
  TUNABLE_COMPARE,
  TUNABLES
} Tunable;

static inline Tunable tunable_als(int width) {
  return width <= 16 ? TUNABLE_ALS_NARROW : width <= 64 ? TUNABLE_ALS_MEDIUM : TUNABLE_ALS_WIDE;
}

static inline const char *tunable_name(Tunable kernel) {
  static const char *const names[TUNABLES] = {"als-narrow", "als-medium", "als-wide", "ccd++", "evaluate"};
  return names[kernel];
}

// What a kernel allows: sizes from least_size to most_size, in multiples of size_step.
typedef struct {
  int64_t most_groups;
  int least_size, most_size, size_step;
} LaunchLimits;

typedef struct {
  LaunchShape wanted[TUNABLES];
  LaunchShape taken[TUNABLES];  // By each kernel's launch with the most groups so far.
} Launches;

// The allowed shape that is nearest to the wanted one, or else to the usual one.
static inline LaunchShape launch_choose(Launches *launches, Tunable kernel, LaunchShape usual,
                                        LaunchLimits limits) {
  LaunchShape wanted = launches->wanted[kernel];
  int64_t size =
      round_up(larger(limits.least_size, wanted.size ? wanted.size : usual.size), limits.size_step);
  LaunchShape shape = {smaller(limits.most_groups, wanted.groups ? wanted.groups : usual.groups),
                       (int)smaller(limits.most_size, size)};
  if (shape.groups > launches->taken[kernel].groups) launches->taken[kernel] = shape;
  return shape;
}
