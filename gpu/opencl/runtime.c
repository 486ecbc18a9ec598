// The OpenCL back end: one queue per rank, and one more for uploads that overlap its kernels.
//
// The kernel tables pass pointers and do arithmetic on them, while OpenCL 1.2 has only handles. So an address
// here is a buffer's number in its upper bits and a signed offset in the lower, and is never dereferenced.
#include "runtime.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "launch.h"
#include "stamp.h"

enum { OFFSET_BITS = 44, MOST_BUFFERS = 1 << (62 - OFFSET_BITS) };

void opencl_fail(Device *device, const char *format, ...) {
  State *state = state_of(device);
  va_list arguments;
  va_start(arguments, format);
  pthread_mutex_lock(&state->lock);
  if (!device->fault) {
    vsnprintf(state->fault, sizeof state->fault, format, arguments);
    device->fault = state->fault;
  }
  pthread_mutex_unlock(&state->lock);
  va_end(arguments);
}

static bool lacks_room(cl_int error) {
  return error == CL_MEM_OBJECT_ALLOCATION_FAILURE || error == CL_OUT_OF_HOST_MEMORY;
}

bool opencl_check(Device *device, cl_int error, const char *action) {
  if (error != CL_SUCCESS)
    opencl_fail(device, "%s failed with error %d%s", action, error,
                lacks_room(error)              ? " (out of memory)"
                : error == CL_OUT_OF_RESOURCES ? " (out of resources)"
                                               : "");
  return !device->fault;
}

// Faults are left alone, as a driver may need them.
static const int FROM_OUTSIDE[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU, SIGXFSZ};

void signals_save(Signals *signals) {
  for (int i = 0; i < LENGTH(FROM_OUTSIDE); i++) sigaction(FROM_OUTSIDE[i], NULL, &signals->actions[i]);
}

void signals_restore(const Signals *signals) {
  for (int i = 0; i < LENGTH(FROM_OUTSIDE); i++) sigaction(FROM_OUTSIDE[i], &signals->actions[i], NULL);
}

static void open_opencl(Device *device, DeviceWish wish) {
  State *state = device->state = calloc(1, sizeof *state);
  if (!state) {
    device->fault = "out of host memory";
    return;
  }
  pthread_mutex_init(&state->lock, NULL);
  SCOPED_SIGNALS Signals signals;
  signals_save(&signals);
  opencl_select(device, wish);
  if (device->fault) return;
  cl_platform_id platform = NULL;
  cl_int error = clGetDeviceInfo(state->id, CL_DEVICE_PLATFORM, sizeof(cl_platform_id), &platform, NULL);
  cl_context_properties properties[] = {CL_CONTEXT_PLATFORM, (cl_context_properties)platform, 0};
  if (!error) state->context = clCreateContext(properties, 1, &state->id, NULL, NULL, &error);
  if (!error) state->queue = clCreateCommandQueue(state->context, state->id, 0, &error);
  if (!error) state->aside = clCreateCommandQueue(state->context, state->id, 0, &error);
  opencl_check(device, error, "opening the device");
}

static void close_opencl(Device *device) {
  State *state = state_of(device);
  if (!state) return;
  if (state->queue) clFinish(state->queue);
  opencl_release_programs(device);
  if (state->aside) clReleaseCommandQueue(state->aside);
  if (state->queue) clReleaseCommandQueue(state->queue);
  if (state->context) clReleaseContext(state->context);
  free(state->buffers);
  free(state);
}

static size_t number_of(const void *address) {
  return ((uintptr_t)address + ((uintptr_t)1 << (OFFSET_BITS - 1))) >> OFFSET_BITS;
}

Place opencl_locate(Device *device, const void *address) {
  State *state = state_of(device);
  size_t number = number_of(address);
  pthread_mutex_lock(&state->lock);
  cl_mem buffer = number < state->buffer_room ? state->buffers[number] : NULL;
  pthread_mutex_unlock(&state->lock);
  if (address && !buffer) opencl_fail(device, "an address lies in no buffer");
  return (Place){buffer, (cl_long)((uintptr_t)address - (number << OFFSET_BITS))};
}

// Number 0 is never given, so its address is NULL.
static void *address_for(State *state, cl_mem buffer) {
  pthread_mutex_lock(&state->lock);
  size_t number = 1, room = state->buffer_room;
  while (number < room && state->buffers[number]) number++;
  cl_mem *grown = number >= room && 2 * number <= MOST_BUFFERS
                      ? realloc(state->buffers, 2 * number * sizeof(cl_mem))
                      : NULL;
  if (grown) {
    state->buffers = grown;
    state->buffer_room = 2 * number;
    memset(grown + room, 0, (state->buffer_room - room) * sizeof(cl_mem));
  }
  if (number >= state->buffer_room) number = 0;
  if (number) state->buffers[number] = buffer;
  pthread_mutex_unlock(&state->lock);
  return (void *)(number << OFFSET_BITS);  // NOLINT(performance-no-int-to-ptr)
}

static cl_int fill_with_zeros(const State *state, Place place, size_t bytes) {
  const cl_uint zero = 0;
  return clEnqueueFillBuffer(state->queue, place.buffer, &zero, sizeof zero, place.offset, bytes, 0, NULL,
                             NULL);
}

void opencl_zero(Device *device, void *buffer, size_t bytes) {
  Place place = opencl_locate(device, buffer);
  if (bytes && !device->fault)
    opencl_check(device, fill_with_zeros(state_of(device), place, bytes), "zeroing");
}

static void *allocate(Device *device, size_t bytes) {
  State *state = state_of(device);
  // Drivers promise more than they have, and fail only when it is used.
  if (device->fault || bytes > device->memory_bytes - device->used_bytes) return NULL;
  bytes = round_up((int64_t)bytes, sizeof(cl_uint));
  if (bytes > device->buffer_limit) {
    opencl_fail(device, "an array of %.1f MB is larger than the %.1f MB that %s allows", (double)bytes / 1e6,
                (double)device->buffer_limit / 1e6, device->name);
    return NULL;
  }
  cl_int error = CL_SUCCESS;
  cl_mem buffer = clCreateBuffer(state->context, CL_MEM_READ_WRITE, bytes, NULL, &error);
  if (!error) error = fill_with_zeros(state, (Place){buffer, 0}, bytes);
  void *address =
      !lacks_room(error) && opencl_check(device, error, "allocation") ? address_for(state, buffer) : NULL;
  if (buffer && !address) clReleaseMemObject(buffer);
  return address;
}

// The driver keeps a buffer for as long as queued work uses it.
static void release(Device *device, void *buffer, size_t bytes) {
  State *state = state_of(device);
  opencl_check(device, clReleaseMemObject(opencl_locate(device, buffer).buffer), "freeing");
  pthread_mutex_lock(&state->lock);
  state->buffers[number_of(buffer)] = NULL;
  pthread_mutex_unlock(&state->lock);
}

static void send(Device *device, cl_command_queue queue, Place to, size_t offset, const void *host,
                 size_t bytes) {
  if (device->fault) return;
  opencl_check(
      device, clEnqueueWriteBuffer(queue, to.buffer, CL_TRUE, to.offset + offset, bytes, host, 0, NULL, NULL),
      "an upload");
}

static void upload(Device *device, void *buffer, size_t offset, const void *host, size_t bytes) {
  send(device, state_of(device)->queue, opencl_locate(device, buffer), offset, host, bytes);
}

static void upload_aside(Device *device, void *buffer, size_t offset, const void *host, size_t bytes) {
  send(device, state_of(device)->aside, opencl_locate(device, buffer), offset, host, bytes);
  opencl_check(device, clFinish(state_of(device)->aside), "an upload");
}

static void download(Device *device, void *host, const void *buffer, size_t offset, size_t bytes) {
  Place from = opencl_locate(device, buffer);
  if (device->fault) return;
  opencl_check(device,
               clEnqueueReadBuffer(state_of(device)->queue, from.buffer, CL_TRUE, from.offset + offset, bytes,
                                   host, 0, NULL, NULL),
               "a download");
}

static void copy(Device *device, void *to, const void *from, size_t bytes) {
  Place target = opencl_locate(device, to), source = opencl_locate(device, from);
  if (device->fault) return;
  opencl_check(device,
               clEnqueueCopyBuffer(state_of(device)->queue, source.buffer, target.buffer, source.offset,
                                   target.offset, bytes, 0, NULL, NULL),
               "a copy");
}

static void finish(Device *device) { opencl_check(device, clFinish(state_of(device)->queue), "queued work"); }

__attribute__((visibility("default"))) const Backend lode_backend = {.stamp = LODE_STAMP,
                                                                     .name = "opencl",
                                                                     .open = open_opencl,
                                                                     .close = close_opencl,
                                                                     .allocate = allocate,
                                                                     .release = release,
                                                                     .upload = upload,
                                                                     .upload_aside = upload_aside,
                                                                     .download = download,
                                                                     .copy = copy,
                                                                     .finish = finish};
