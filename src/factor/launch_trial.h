// Synthetic work for one tunable kernel, on which launch shapes are timed and checked.
#pragma once

#include "factor/model.h"

// Ratings with the proportions of the Netflix Prize's, by users and by items, as many as suit a device.
typedef struct {
  Sparse sides[SIDES];
} TrialRatings;

Status trial_ratings_create(Arena *arena, const Device *device, TrialRatings *ratings);

// A stretch of a device buffer that the kernel sets.
typedef struct {
  void *buffer;
  const void *zeros;  // As many, to start from.
  size_t bytes;
} Outcome;

typedef struct {
  Device *device;
  Tunable kernel;
  Arena host, memory;
  View views[SIDES];
  RankOne steps[SIDES];
  Outcome outcomes[SIDES];
} LaunchTrial;

// The same ratings give the same work on any device. launch_trial_close follows whatever the outcome.
Status launch_trial_open(LaunchTrial *trial, Device *device, Tunable kernel, const TrialRatings *ratings);
void launch_trial_close(LaunchTrial *trial);

// Runs the kernel on both sides, always from the same start.
Status launch_trial_run(LaunchTrial *trial, double *seconds);

// Whether the last run gave the answer of `reference`'s, which was on the CPU.
Status launch_trial_check(const LaunchTrial *trial, const LaunchTrial *reference, bool *is_right);
