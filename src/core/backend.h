// What a back end provides, and all that it sees of a device. The CPU's is built in. A GPU's is a
// module that exports `lode_backend` and one table of kernels per family.
//
// Work is queued in order and may still run when a call returns. The first thing that goes wrong
// stays in `fault`; device_finish reports it.
#pragma once

#include "core/basics.h"
#include "core/launch.h"

typedef struct Device Device;

enum { BEST_DEVICE = -1 };

// Which of a back end's devices to open.
typedef struct {
  int number;      // As `lode doctor` lists them, or BEST_DEVICE.
  int local_rank;  // The ranks of a node share out the best devices.
  bool only_gpus, needs_double;
} DeviceWish;

typedef struct {
  const char *stamp;  // A module's LODE_STAMP. It stays first, where every build looks for it.
  const char *name;
  // Fills in what the device is.
  void (*open)(Device *device, DeviceWish wish);
  void (*close)(Device *device);
  // Zeroed. NULL when there is no room.
  void *(*allocate)(Device *device, size_t bytes);
  void (*release)(Device *device, void *buffer, size_t bytes);
  // The host's side of a transfer is done with when the call returns. Any thread may upload.
  void (*upload)(Device *device, void *buffer, size_t offset, const void *host, size_t bytes);
  // The same past the queue, from one thread at a time: it overlaps kernels, and has arrived when it returns.
  // No queued work may touch those bytes, and the zeroing of a new buffer is queued work.
  void (*upload_aside)(Device *device, void *buffer, size_t offset, const void *host, size_t bytes);
  void (*download)(Device *device, void *host, const void *buffer, size_t offset, size_t bytes);
  void (*copy)(Device *device, void *to, const void *from, size_t bytes);
  // Waits for the queue, and binds the device to the calling thread.
  void (*finish)(Device *device);
  // May be NULL. Starts in the background what would otherwise delay the process's exit. All buffers have
  // been released, and only `close` may follow.
  void (*retire)(Device *device);
} Backend;

enum { DEVICE_NAME_BYTES = 256, DEVICE_UUID_BYTES = 16 };

struct Device {
  const Backend *backend;
  void *module;  // NULL for the CPU.
  void *state;   // The back end's own.
  void *stream;  // The queue, for libraries that join it.
  char name[DEVICE_NAME_BYTES];
  unsigned char uuid[DEVICE_UUID_BYTES];
  int index, listed;  // Which of how many.
  int present;        // How many the ranks of a node share out.
  int units;          // Multiprocessors, or threads.
  int group_limit;    // The most threads in a work-group.
  bool is_processor;  // A CPU, even if OpenCL drives it.
  bool lacks_double;
  size_t memory_bytes, used_bytes, peak_bytes;
  size_t taken_bytes;   // What other programs and the driver held when it was opened, if that is known.
  size_t buffer_limit;  // The largest single allocation.
  Launches launches;
  void *workspace;
  size_t workspace_bytes;
  const char *fault;
};

static inline void *device_allocate(Device *device, size_t bytes) {
  void *buffer = device->backend->allocate(device, bytes);
  if (buffer) device->used_bytes += bytes;
  if (device->used_bytes > device->peak_bytes) device->peak_bytes = device->used_bytes;
  return buffer;
}

static inline void device_release(Device *device, void *buffer, size_t bytes) {
  if (!buffer) return;
  device->backend->release(device, buffer, bytes);
  device->used_bytes -= bytes;
}

// Scratch for one kernel call, holding whatever the last call left. NULL after a fault.
static inline void *device_workspace(Device *device, size_t bytes) {
  if (!device->workspace || bytes > device->workspace_bytes) {
    device_release(device, device->workspace, device->workspace_bytes);
    device->workspace_bytes = bytes + 1;
    device->workspace = device_allocate(device, device->workspace_bytes);
  }
  if (!device->workspace && !device->fault) device->fault = "out of memory";
  return device->fault ? NULL : device->workspace;
}

// Lays out the parts of a workspace: returns the next part's offset, and adds it to `total`.
static inline size_t workspace_part(size_t *total, size_t bytes) {
  size_t offset = *total;
  *total += round_up((int64_t)bytes, 256);
  return offset;
}
