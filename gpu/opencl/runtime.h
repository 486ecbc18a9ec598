// What the files of the OpenCL runtime share.
#pragma once

#include <CL/cl.h>
#include <pthread.h>
#include <signal.h>

#include "core/backend.h"

enum { FAULT_BYTES = 512 };

typedef struct {
  cl_device_id id;
  cl_context context;
  cl_command_queue queue, aside;
  size_t local_bytes;
  struct Program *programs;
  pthread_mutex_t lock;  // For what follows, since other threads upload.
  cl_mem *buffers;       // NULL where there is a gap.
  size_t buffer_room;
  char fault[FAULT_BYTES];
} State;

static inline State *state_of(const Device *device) { return device->state; }

// Both keep the first failure as the device's fault. opencl_check returns whether all is still well.
__attribute__((format(printf, 2, 3))) void opencl_fail(Device *device, const char *format, ...);
bool opencl_check(Device *device, cl_int error, const char *action);

// LLVM, which several drivers embed, takes over the process's signals when it starts. This hands them back.
typedef struct {
  struct sigaction actions[NSIG];
} Signals;

void signals_save(Signals *signals);
void signals_restore(const Signals *signals);
#define SCOPED_SIGNALS __attribute__((cleanup(signals_restore)))

// Where an address of this back end points. NULL has no buffer.
typedef struct {
  cl_mem buffer;
  cl_long offset;
} Place;

Place opencl_locate(Device *device, const void *address);

typedef struct {
  char text[DEVICE_NAME_BYTES];
} Property;

// Empty if the driver does not say.
Property device_text(cl_device_id id, cl_device_info name);

// Sets the state's id and all that `device` tells of itself, or a fault.
void opencl_select(Device *device, DeviceWish wish);

void opencl_release_programs(Device *device);
