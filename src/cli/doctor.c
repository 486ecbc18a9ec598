#include <math.h>
#include <stdio.h>
#include <unistd.h>
#include <utf8proc.h>
#include <zlib.h>

#include "cli/doctor.h"
#include "comm/launch.h"
#include "comm/nccl_link.h"
#include "core/cpu/backend.h"
#include "core/tuned.h"
#include "io/hdf5/source.h"

typedef struct {
  Arguments common;
  bool tune;
} DoctorArguments;

static const Option OPTIONS[] = {
    {"tune", OPTION_FLAG, offsetof(DoctorArguments, tune),
     .help = "Measure each GPU's launch shapes, and store the best for later runs"},
    {0}};

static void note(Call *call, const char *key, const char *text) {
  if (key) json_set(call->job->report.result, key, cJSON_CreateString(text));
}

static void note_libraries(Call *call) {
  char text[256];
  comm_library(text, sizeof text);
  note(call, "mpi", text);
  hdf5_version(text, sizeof text);
  note(call, "hdf5", text);
  Nccl *nccl = NULL;
  Status status = nccl_load(&nccl);
  int version = status ? 0 : nccl_version(nccl);
  snprintf(text, sizeof text, "%d.%d.%d", version / 10000, version / 100 % 100, version % 100);
  note(call, "nccl", status ? status->message : text);
  status_free(status);
  nccl_close(&nccl, false);
  note(call, "zlib", zlibVersion());
  note(call, "utf8proc", utf8proc_version());
  note(call, "cjson", cJSON_Version());
}

static const char *describe(Call *call, Device *device) {
  return arena_format(&call->memory, "%s, %.1f GB%s%s%s", device->name, (double)device->memory_bytes / 1e9,
                      device_is_gpu(device) && device->is_processor ? ", a CPU" : "",
                      device->lacks_double ? ", single precision only" : "",
                      tuned_recall(device) ? ", tuned" : "");
}

static void note_gpus(Call *call, const char *kind) {
  for (int number = 0, listed = 1; number < listed; number++) {
    Device gpu;
    Status status = device_open_gpu(&gpu, kind, (DeviceWish){.number = number});
    note(call, status && number == 0 ? kind : arena_format(&call->memory, "%s:%d", kind, number),
         status ? arena_format(&call->memory, "none: %s", status->message) : describe(call, &gpu));
    listed = gpu.listed;
    status_free(status);
    device_close(&gpu);
  }
}

static void note_devices(Call *call) {
  note(call, "cpu", describe(call, &call->job->device));
  note(call, "cpu_kernels", cpu_level_name(cpu_level()));
  note_gpus(call, "cuda");
  note_gpus(call, "opencl");
}

static Status note_ranks(Call *call) {
  Job *job = call->job;
  typedef struct {
    char text[2 * DEVICE_NAME_BYTES];
  } Place;
  char host[64] = "";
  gethostname(host, sizeof host - 1);
  Place mine = {""}, *all = NULL;
  snprintf(mine.text, sizeof mine.text, "%s, %d threads, %s:%d", host, job->options.threads,
           job->device.backend->name, job->device.index);
  TRY(comm_gather(&job->comm, &call->memory, &mine, sizeof mine, (void **)&all));
  note(call, "launcher", comm_launcher() ? comm_launcher() : "none");
  json_set_number(job->report.result, "ranks", job->comm.size);
  for (int rank = 0; rank < job->comm.size; rank++)
    note(call, arena_format(&call->memory, "rank:%d", rank), all[rank].text);
  note(call, "collectives", link_name(&job->link));
  return NULL;
}

// Every rank and element gives another number, so a part that is lost or misplaced shows.
static Status check_all_reduce(Call *call) {
  enum { COUNT = 1 << 16 };
  Job *job = call->job;
  double *values = NEW(&call->memory, double, COUNT), *buffer = NEW(&call->device_memory, double, COUNT),
         ranks = job->comm.size;
  TRY(status_first(arena_status(&call->memory), arena_status(&call->device_memory)));
  for (int i = 0; i < COUNT; i++) values[i] = (i + 1.0) * (job->comm.rank + 1);
  device_upload(&job->device, buffer, 0, values, COUNT * sizeof *values);
  TRY(link_sum(&job->link, buffer, COUNT));
  TRY(device_download(&job->device, values, buffer, 0, COUNT * sizeof *values));
  int wrong = 0;
  for (int i = 0; i < COUNT; i++) wrong += values[i] != (i + 1.0) * ranks * (ranks + 1) / 2;
  TRY(comm_agree(&job->comm, wrong ? FAIL("the all-reduce gave %d wrong values of %d", wrong, COUNT) : NULL));
  note(call, "all_reduce", "ok");
  return NULL;
}

static Status run(Call *call) {
  TRY(call_check_table(call));
  job_allow_opencl(call->job, PRECISION_SINGLE);
  if (((DoctorArguments *)call->arguments)->tune) return doctor_tune(call);
  note(call, "version", LODE_VERSION);
  if (call->job->comm.rank == 0) note_devices(call);
  if (call->job->comm.rank == 0) note_libraries(call);
  TRY(job_choose_device(call->job, INFINITY));
  job_phase(call->job, "check");
  TRY(note_ranks(call));
  TRY(check_all_reduce(call));
  return call_print_result(call, &call->output);
}

const Command doctor_command = {"doctor",
                                {NULL,
                                 "Show the devices, libraries and ranks, and check that they work",
                                 "mpirun -n 4 lode doctor",
                                 {OPTIONS, TABLE_OPTIONS, RUN_OPTIONS}},
                                0,
                                0,
                                run,
                                sizeof(DoctorArguments)};
