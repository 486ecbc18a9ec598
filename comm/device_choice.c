// Which device a job runs on.
#include "comm/job.h"
#include "core/tuned.h"

// What a GPU costs before and after its work: loading the driver, a context, and tearing it down.
static const double GPU_OVERHEAD_SECONDS = 0.5;

// What kernels and batches need beside the data that stays on the device.
static const int64_t WORKING_BYTES = 128 << 20;

const char *const DEVICE_NAMES[] = {"auto", "cpu", "cuda", "opencl", NULL};

void job_allow_opencl(Job *job, Precision precision) {
  job->allows_opencl = true;
  job->needs_double = precision == PRECISION_DOUBLE;
}

// NCCL alone asks for CUDA.
static DeviceChoice asked_for(const Job *job) {
  bool by_nccl = job->options.device == DEVICE_AUTO && job->options.collectives == COLLECTIVES_NCCL;
  return by_nccl ? DEVICE_CUDA : job->options.device;
}

static Status open_gpu(Job *job, DeviceChoice kind) {
  DeviceWish wish = {job->options.device_number, job->comm.local_rank, asked_for(job) == DEVICE_AUTO,
                     job->needs_double};
  job->starting.kind = kind;
  return device_open_gpu(&job->starting.device, DEVICE_NAMES[kind], wish);
}

static void *start_gpu(void *argument) {
  Job *job = argument;
  job->starting.status = open_gpu(job, asked_for(job) == DEVICE_OPENCL ? DEVICE_OPENCL : DEVICE_CUDA);
  if (job->starting.status && asked_for(job) == DEVICE_AUTO && job->allows_opencl) {
    status_free(job->starting.status);
    job->starting.status = open_gpu(job, DEVICE_OPENCL);
  }
  return NULL;
}

static Status await_gpu(Job *job) {
  pthread_join(job->starting.thread, NULL);
  job->starting.running = false;
  return job->starting.status ? job->starting.status : device_finish(&job->starting.device);
}

void job_abandon_start(Job *job) {
  if (job->starting.running) status_free(await_gpu(job));
  device_close(&job->starting.device);
}

static bool demands_gpu(const Job *job) { return asked_for(job) >= DEVICE_CUDA; }

static bool wants_gpu(const Job *job, double core_seconds) {
  double seconds = core_seconds / job->options.threads / job->comm.size;
  return demands_gpu(job) || (asked_for(job) == DEVICE_AUTO && seconds > GPU_OVERHEAD_SECONDS);
}

void job_expect(Job *job, double core_seconds) {
  if (!job->starting.running && wants_gpu(job, core_seconds))
    job->starting.running = pthread_create(&job->starting.thread, NULL, start_gpu, job) == 0;
}

// A shape from the command line goes before a measured one.
static Status choose_launches(Job *job) {
  Device *device = &job->device;
  LaunchShape by_hand = job->options.launch;
  if (by_hand.size > device->group_limit)
    return REFUSE("--launch asks for groups of %d, and %s allows %d", by_hand.size, device->name,
                  device->group_limit);
  tuned_recall(device);
  for (Tunable kernel = 0; job->options.has_launch && kernel < TUNABLES; kernel++)
    device->launches.wanted[kernel] = by_hand;
  return NULL;
}

static Status take_gpu(Job *job) {
  job_expect(job, __DBL_MAX__);
  Status status = job->starting.running ? await_gpu(job) : FAIL("cannot start a thread");
  DeviceChoice kind = status ? DEVICE_CPU : job->starting.kind;
  Status refusal =
      status && demands_gpu(job)
          ? REFUSE("no %s device: %s", asked_for(job) == DEVICE_CUDA ? "CUDA" : "OpenCL", status->message)
          : NULL;
  status_free(status);
  TRY(refusal);
  // The ranks take their GPUs only if all have the same kind.
  int64_t lacking[] = {kind != DEVICE_CUDA, kind != DEVICE_OPENCL};
  TRY(comm_reduce_integers(&job->comm, lacking, LENGTH(lacking), COMM_MAX));
  if (lacking[0] && lacking[1]) return NULL;
  link_close(&job->link);
  device_close(&job->device);
  job->device = job->starting.device;
  job->starting.device = (Device){0};
  // The ranks plan alike, by the fullest GPU.
  int64_t taken = (int64_t)job->device.taken_bytes;
  TRY(comm_reduce_integers(&job->comm, &taken, 1, COMM_MAX));
  job->device.taken_bytes = smaller(taken, (int64_t)job->device.memory_bytes);
  return choose_launches(job);
}

static Status open_link(Job *job) {
  TRY(link_open(&job->link, &job->comm, &job->device, job->options.collectives));
  job_say(job, "device: %s (%s), %d rank%s of %d thread%s%s%s", job->device.backend->name, job->device.name,
          job->comm.size, job->comm.size > 1 ? "s" : "", job->options.threads,
          job->options.threads > 1 ? "s" : "", job->comm.size > 1 ? ", through " : "",
          job->comm.size > 1 ? link_name(&job->link) : "");
  return NULL;
}

bool job_may_leave_gpu(const Job *job) { return device_is_gpu(&job->device) && !demands_gpu(job); }

Status job_need(Job *job, int64_t bytes) {
  if (!job_may_leave_gpu(job)) return NULL;
  int64_t is_full = job_device_bytes(job) < bytes + WORKING_BYTES;
  TRY(comm_reduce_integers(&job->comm, &is_full, 1, COMM_MAX));
  if (!is_full) return NULL;
  job_say(job, "the GPU has too little free memory for this job");
  link_close(&job->link);
  device_close(&job->device);
  device_open_cpu(&job->device);
  return open_link(job);
}

Status job_choose_device(Job *job, double core_seconds) {
  job_phase(job, "device");
  if (asked_for(job) == DEVICE_OPENCL && !job->allows_opencl)
    return REFUSE("OpenCL does not cover this command, only the `factor` commands; use --device auto");
  // A GPU that has started already is paid for.
  int64_t wanted = job->starting.running || wants_gpu(job, core_seconds);
  TRY(comm_reduce_integers(&job->comm, &wanted, 1, COMM_MAX));
  if (wanted) TRY(take_gpu(job));
  TRY(open_link(job));
  return job_need(job, 0);
}
