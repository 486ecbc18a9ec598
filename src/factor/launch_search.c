#include "factor/launch_search.h"

#include "factor/launch_trial.h"

static const int GROUPS_PER_UNIT[] = {1, 4, 12, 48, 1024};
enum { LEAST_THREADS_PER_UNIT = 256 };  // Fewer leave a GPU idle.
static const int GPU_SIZES[] = {32, 64, 128, 256, 512, 1024, 0}, PROCESSOR_SIZES[] = {1, 8, 32, 0};

// The least of several runs counts. A shape that is far behind gets no more.
static Status time_again(LaunchTrial *trial, double to_beat, double *least) {
  const double hopeless = 1.5, enough_seconds = 0.02;
  enum { LEAST_RUNS = 3 };
  double seconds = 0, spent = *least;
  for (int runs = 1; *least < hopeless * to_beat && (runs < LEAST_RUNS || spent < enough_seconds); runs++) {
    TRY(launch_trial_run(trial, &seconds));
    spent += seconds;
    *least = fmin(*least, seconds);
  }
  return NULL;
}

// The default is no such shape: it may differ from launch to launch.
static bool was_tried(const Survey *survey, LaunchShape shape) {
  for (int i = 1; i < survey->count; i++)
    if (survey->timings[i].taken.groups == shape.groups && survey->timings[i].taken.size == shape.size)
      return true;
  return false;
}

static Status try_shape(LaunchTrial *trial, const LaunchTrial *reference, LaunchShape wanted,
                        Survey *survey) {
  const double clearly_faster = 0.97;
  Launches *launches = &trial->device->launches;
  *launches = (Launches){0};
  launches->wanted[trial->kernel] = wanted;
  Timing timing = {.wanted = wanted};
  // A processor's driver compiles the kernel again for each size.
  if (trial->device->is_processor) TRY(launch_trial_run(trial, &timing.seconds));
  TRY(launch_trial_run(trial, &timing.seconds));
  timing.taken = launches->taken[trial->kernel];
  if (was_tried(survey, timing.taken)) return NULL;
  const Timing *best = &survey->timings[survey->best];
  TRY(time_again(trial, survey->count ? best->seconds : INFINITY, &timing.seconds));
  TRY(launch_trial_check(trial, reference, &timing.is_right));
  if (timing.is_right &&
      (!best->is_right || timing.seconds < (survey->best ? 1 : clearly_faster) * best->seconds))
    survey->best = survey->count;
  survey->timings[survey->count++] = timing;
  return NULL;
}

static Status survey_kernel(Device *device, Device *cpu, Tunable kernel, const TrialRatings *ratings,
                            Survey *survey) {
  __attribute__((cleanup(launch_trial_close))) LaunchTrial trial = {0}, reference = {0};
  TRY(launch_trial_open(&reference, cpu, kernel, ratings));
  TRY(launch_trial_run(&reference, &(double){0}));
  TRY(launch_trial_open(&trial, device, kernel, ratings));
  *survey = (Survey){0};
  TRY(try_shape(&trial, &reference, (LaunchShape){0}, survey));
  for (const int *size = device->is_processor ? PROCESSOR_SIZES : GPU_SIZES; *size; size++) {
    for (int i = 0; i < LENGTH(GROUPS_PER_UNIT); i++) {
      if (!device->is_processor && GROUPS_PER_UNIT[i] * *size < LEAST_THREADS_PER_UNIT) continue;
      TRY(try_shape(&trial, &reference, (LaunchShape){(int64_t)GROUPS_PER_UNIT[i] * device->units, *size},
                    survey));
      // The kernel allows no larger groups.
      if (device->launches.taken[kernel].size < *size) return NULL;
    }
  }
  return NULL;
}

Status launch_search(Device *device, Progress *progress, Survey surveys[TUNABLES]) {
  SCOPED Arena memory = {0};
  __attribute__((cleanup(device_close))) Device cpu;
  device_open_cpu(&cpu);
  TrialRatings ratings;
  TRY(trial_ratings_create(&memory, device, &ratings));
  for (Tunable kernel = 0; kernel < TUNABLES; kernel++) {
    progress_update(progress, kernel, tunable_name(kernel));
    TRY(survey_kernel(device, &cpu, kernel, &ratings, &surveys[kernel]));
  }
  return NULL;
}
