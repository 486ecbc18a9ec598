// Finds the fastest launch shape of each tunable kernel on one device.
#pragma once

#include "core/device.h"
#include "core/progress.h"

typedef struct {
  LaunchShape wanted, taken;
  double seconds;
  bool is_right;
} Timing;

enum { MOST_TIMINGS = 64 };

// The first is the default's.
typedef struct {
  Timing timings[MOST_TIMINGS];
  int count;
  int best;  // Of those that are right; the default unless another is clearly faster.
} Survey;

// The progress counts kernels.
Status launch_search(Device *device, Progress *progress, Survey surveys[TUNABLES]);
