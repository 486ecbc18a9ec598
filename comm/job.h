// One rank's share of a run: its peers, its device, the link between the devices, and the run's account.
#pragma once

#include <pthread.h>

#include "comm/link.h"
#include "comm/report.h"
#include "core/progress.h"
#include "core/real.h"

typedef enum { DEVICE_AUTO, DEVICE_CPU, DEVICE_CUDA, DEVICE_OPENCL } DeviceChoice;
extern const char *const DEVICE_NAMES[];  // Ends in NULL.

typedef struct {
  DeviceChoice device;
  int device_number;  // Or BEST_DEVICE.
  bool has_launch;
  LaunchShape launch;
  Collectives collectives;
  int threads;  // Below 1 for the cores this rank was given.
  int64_t seed;
  bool quiet;
} JobOptions;

typedef struct {
  JobOptions options;
  Comm comm;
  Device device;  // The CPU until job_choose_device.
  Link link;
  Report report;
  bool allows_opencl, needs_double;
  // A GPU that is starting in the background.
  struct {
    pthread_t thread;
    bool running;
    DeviceChoice kind;
    Device device;
    Status status;
  } starting;
} Job;

// Joins the other ranks. job_close follows whatever the outcome.
Status job_open(Job *job);
Status job_configure(Job *job, const JobOptions *options);
void job_close(Job *job);

// Says, before the next two, that OpenCL has the kernels for this job.
void job_allow_opencl(Job *job, Precision precision);

// `core_seconds` estimates the whole job on one CPU core. If that calls for a GPU, starts it while the
// caller reads the input.
void job_expect(Job *job, double core_seconds);

// Settles the device and the link, alike on all ranks.
Status job_choose_device(Job *job, double core_seconds);
// Collective. Under `auto`, goes back to the CPU if a rank's GPU has no room for so many bytes. Nothing may
// be allocated on it.
Status job_need(Job *job, int64_t bytes);
bool job_may_leave_gpu(const Job *job);
// Closes a GPU that was started and never chosen.
void job_abandon_start(Job *job);

// This rank's share of the memory that the job may use on its node, and of what was free on its device.
int64_t job_host_bytes(const Job *job);
int64_t job_device_bytes(const Job *job);

// From now on, time and traffic count toward this phase of the report.
void job_phase(Job *job, const char *name);

// A line on standard error, once for all ranks, unless the run is quiet.
__attribute__((format(printf, 2, 3))) void job_say(const Job *job, const char *format, ...);
Progress job_progress(const Job *job, const char *label, const char *unit, int64_t total);
