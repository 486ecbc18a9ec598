#include "comm/job.h"

#include <omp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "comm/launch.h"
#include "core/machine.h"

Status job_open(Job *job) {
  *job = (Job){0};
  Status status = report_open(&job->report);
  return status_first(status, comm_open(&job->comm));
}

Status job_configure(Job *job, const JobOptions *options) {
  job->options = *options;
  int cores = 0;
  TRY(comm_cores(&job->comm, &cores));
  if (options->threads < 1) job->options.threads = getenv("OMP_NUM_THREADS") ? omp_get_max_threads() : cores;
  omp_set_dynamic(0);
  omp_set_num_threads(job->options.threads);
  device_open_cpu(&job->device);
  return link_open(&job->link, &job->comm, &job->device, COLLECTIVES_MPI);
}

void job_close(Job *job) {
  job_abandon_start(job);
  link_close(&job->link);
  device_close(&job->device);
  report_close(&job->report);
  comm_close(&job->comm);
}

int64_t job_host_bytes(const Job *job) {
  int64_t bytes = machine_memory_bytes();
  int64_t granted = environment_integer("SLURM_MEM_PER_NODE");
  if (granted <= 0)
    granted = environment_integer("SLURM_MEM_PER_CPU") * environment_integer("SLURM_CPUS_ON_NODE");
  return (granted > 0 ? smaller(bytes, granted << 20) : bytes) / job->comm.local_size;
}

int64_t job_device_bytes(const Job *job) {
  const Device *device = &job->device;
  return device_is_gpu(device) ? (int64_t)(device->memory_bytes - device->taken_bytes) /
                                     divide_up(job->comm.local_size, device->present)
                               : job_host_bytes(job);
}

void job_phase(Job *job, const char *name) { report_phase(&job->report, name, &job->comm); }

static bool is_silent(const Job *job) { return job->options.quiet || job->comm.rank != 0; }

void job_say(const Job *job, const char *format, ...) {
  if (is_silent(job)) return;
  va_list arguments;
  va_start(arguments, format);
  vfprintf(stderr, format, arguments);
  va_end(arguments);
  fputc('\n', stderr);
}

Progress job_progress(const Job *job, const char *label, const char *unit, int64_t total) {
  return progress_start(label, unit, total, is_silent(job));
}
