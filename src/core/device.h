// Opens a device, and moves data to and from it.
#pragma once

#include "core/arena.h"
#include "core/backend.h"
#include "core/status.h"

void device_open_cpu(Device *device);
// Loads the module of back end `kind` ("cuda" or "opencl"). On failure nothing is left open, and only
// `listed` is set.
Status device_open_gpu(Device *device, const char *kind, DeviceWish wish);
void device_close(Device *device);

// Whether buffers are apart from host memory, as they are under OpenCL even on a CPU.
static inline bool device_is_gpu(const Device *device) { return device->module != NULL; }

// The table that the device's module exports under `symbol`, or NULL.
const void *device_kernels(const Device *device, const char *symbol);

// Waits for the queued work, and reports any fault so far.
Status device_finish(Device *device);

void device_upload(Device *device, void *buffer, size_t offset, const void *host, size_t bytes);
// See `upload_aside` in core/backend.h.
void device_upload_aside(Device *device, void *buffer, size_t offset, const void *host, size_t bytes);
Status device_download(Device *device, void *host, const void *buffer, size_t offset, size_t bytes);
void device_copy(Device *device, void *to, const void *from, size_t bytes);

// Lets the arena's device see a host array: a copy on a GPU, the array itself on the CPU. So the array
// has to outlive the view. NULL stays NULL.
void *device_view(Arena *arena, const void *host, int64_t count, size_t unit);
