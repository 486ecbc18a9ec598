#include <string.h>

#include "cli/doctor.h"
#include "core/tuned.h"
#include "factor/launch_search.h"
#include "io/table.h"

enum { MOST_TUNED = 32 };

typedef struct {
  const char *label, *name;
  DeviceChoice kind;
  Survey surveys[TUNABLES];
} Tuned;

typedef struct {
  Tuned devices[MOST_TUNED];
  int count;
} Tuning;

static bool is_tuned(const Tuning *tuning, DeviceChoice kind, const Device *device) {
  for (const Tuned *earlier = tuning->devices; earlier < tuning->devices + tuning->count; earlier++)
    if (earlier->kind == kind && strcmp(earlier->name, device->name) == 0) return true;
  return false;
}

static Status store_best(Call *call, const Device *device, const Tuned *tuned) {
  LaunchShape shapes[TUNABLES];
  cJSON *result = cJSON_AddObjectToObject(call->job->report.result, tuned->label);
  for (Tunable kernel = 0; kernel < TUNABLES; kernel++) {
    const Survey *survey = &tuned->surveys[kernel];
    const Timing *usual = survey->timings, *best = &survey->timings[survey->best];
    if (!best->is_right)
      return FAIL("%s: no launch shape of %s gives the right answer", tuned->label, tunable_name(kernel));
    shapes[kernel] = best->wanted;
    cJSON *entry = cJSON_AddObjectToObject(result, tunable_name(kernel));
    json_set_number(entry, "groups", (double)best->taken.groups);
    json_set_number(entry, "size", best->taken.size);
    json_set_number(entry, "seconds", best->seconds);
    json_set_number(entry, "default_seconds", usual->seconds);
    int wrong = 0;
    for (int i = 0; i < survey->count; i++) wrong += !survey->timings[i].is_right;
    json_set_number(entry, "wrong_shapes", wrong);
  }
  TRY(tuned_store(device, shapes));
  job_say(call->job, "%s (%s): the best shapes are in %s", tuned->label, device->name,
          tuned_file(device).path);
  return NULL;
}

static Status tune_device(Call *call, DeviceChoice kind, Device *device, Tuning *tuning) {
  if (tuning->count == MOST_TUNED || is_tuned(tuning, kind, device)) return NULL;
  Tuned *tuned = &tuning->devices[tuning->count++];
  *tuned = (Tuned){arena_format(&call->memory, "%s:%d", DEVICE_NAMES[kind], device->index),
                   arena_format(&call->memory, "%s", device->name), .kind = kind};
  TRY(arena_status(&call->memory));
  Progress progress = job_progress(call->job, tuned->label, "kernels", TUNABLES);
  Status status = launch_search(device, &progress, tuned->surveys);
  progress_end(&progress);
  return status ? status : store_best(call, device, tuned);
}

static Status tune_every_gpu(Call *call, Tuning *tuning) {
  for (DeviceChoice kind = DEVICE_CUDA; kind <= DEVICE_OPENCL; kind++)
    for (int number = 0, listed = 1; number < listed; number++) {
      __attribute__((cleanup(device_close))) Device device;
      status_free(device_open_gpu(&device, DEVICE_NAMES[kind], (DeviceWish){number, .only_gpus = true}));
      listed = device.listed;
      if (device.backend) TRY(tune_device(call, kind, &device, tuning));
    }
  return tuning->count ? NULL : REFUSE("there is no GPU to tune; --device opencl tunes OpenCL on a CPU");
}

static void write_timing(Line *line, int64_t index, const void *context) {
  const Tuned *tuned = ((const Tuning *)context)->devices + index / MOST_TIMINGS / TUNABLES;
  Tunable kernel = index / MOST_TIMINGS % TUNABLES;
  const Survey *survey = &tuned->surveys[kernel];
  int place = (int)(index % MOST_TIMINGS);
  if (place >= survey->count) return;
  const Timing *timing = &survey->timings[place];
  line_text(line, span_of(tuned->label));
  line_text(line, span_of(tunable_name(kernel)));
  line_integer(line, timing->taken.groups);
  line_integer(line, timing->taken.size);
  line_float(line, (float)timing->seconds);
  line_integer(line, timing->is_right);
  line_integer(line, place == 0);
  line_integer(line, place == survey->best);
  line_text(line, span_of(tuned->name));
}

Status doctor_tune(Call *call) {
  Job *job = call->job;
  DeviceChoice kind = job->options.device;
  if (job->comm.size > 1) return REFUSE("--tune needs a device to itself; run it on one rank");
  if (kind == DEVICE_CPU) return REFUSE("--device cpu has no launch shapes to tune");
  if (job->options.has_launch) return REFUSE("give only one of --tune and --launch");
  Tuning *tuning = NEW(&call->memory, Tuning, 1);
  TRY(arena_status(&call->memory));
  if (kind != DEVICE_AUTO) TRY(job_choose_device(job, 0));
  job_phase(job, "tune");
  TRY(kind == DEVICE_AUTO ? tune_every_gpu(call, tuning) : tune_device(call, kind, &job->device, tuning));
  return table_write(&job->comm, &call->output,
                     "device\tkernel\tgroups\tsize\tseconds\tcorrect\tdefault\tbest\tname",
                     (int64_t)tuning->count * TUNABLES * MOST_TIMINGS, write_timing, tuning);
}
