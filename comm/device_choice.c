// Which device a job runs on.
#include "comm/job.h"

// What a GPU costs before and after its work: loading the driver, a context, and tearing it down.
static const double GPU_OVERHEAD_SECONDS = 0.5;

static void *start_gpu(void *argument) {
  Job *job = argument;
  job->starting.status = device_open_gpu(&job->starting.device, "cuda", job->comm.local_rank);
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

static bool demands_gpu(const Job *job) {
  return job->options.device == DEVICE_CUDA ||
         (job->options.device == DEVICE_AUTO && job->options.collectives == COLLECTIVES_NCCL);
}

static bool wants_gpu(const Job *job, double core_seconds) {
  double seconds = core_seconds / job->options.threads / job->comm.size;
  return demands_gpu(job) || (job->options.device == DEVICE_AUTO && seconds > GPU_OVERHEAD_SECONDS);
}

void job_expect(Job *job, double core_seconds) {
  if (!job->starting.running && wants_gpu(job, core_seconds))
    job->starting.running = pthread_create(&job->starting.thread, NULL, start_gpu, job) == 0;
}

static Status take_gpu(Job *job) {
  job_expect(job, __DBL_MAX__);
  Status status = job->starting.running ? await_gpu(job) : FAIL("cannot start a thread");
  int64_t missing = status != NULL;
  Status refusal = status && demands_gpu(job) ? REFUSE("no CUDA device: %s", status->message) : NULL;
  status_free(status);
  TRY(refusal);
  TRY(comm_reduce_integers(&job->comm, &missing, 1, COMM_MAX));
  if (missing) return NULL;
  link_close(&job->link);
  device_close(&job->device);
  job->device = job->starting.device;
  job->starting.device = (Device){0};
  return NULL;
}

Status job_choose_device(Job *job, double core_seconds) {
  job_phase(job, "device");
  // A GPU that has started already is paid for.
  int64_t wanted = job->starting.running || wants_gpu(job, core_seconds);
  TRY(comm_reduce_integers(&job->comm, &wanted, 1, COMM_MAX));
  if (wanted) TRY(take_gpu(job));
  TRY(link_open(&job->link, &job->comm, &job->device, job->options.collectives));
  job_say(job, "device: %s (%s), %d rank%s of %d thread%s%s%s", job->device.backend->name, job->device.name,
          job->comm.size, job->comm.size > 1 ? "s" : "", job->options.threads,
          job->options.threads > 1 ? "s" : "", job->comm.size > 1 ? ", through " : "",
          job->comm.size > 1 ? link_name(&job->link) : "");
  return NULL;
}
