#include "core/device.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "core/cpu/backend.h"
#include "stamp.h"

void device_open_cpu(Device *device) {
  *device = (Device){.backend = &cpu_backend};
  cpu_backend.open(device, (DeviceWish){0});
}

// Modules lie beside the program or under its install prefix; never in the working folder.
static Status load_module(const char *kind, void **module) {
  char folder[PATH_MAX] = "";
  if (readlink("/proc/self/exe", folder, sizeof folder - 1) < 0)
    return FAIL("cannot find the program: %s", strerror(errno));
  *strrchr(folder, '/') = '\0';
  static const char *const places[] = {"", "/../lib/lode"};
  for (int i = 0; i < LENGTH(places); i++) {
    char path[PATH_MAX + 64];
    snprintf(path, sizeof path, "%s%s/lode-%s.so", folder, places[i], kind);
    if (access(path, F_OK) != 0) continue;
    // A driver leaves threads behind, so its code has to stay mapped.
    *module = dlopen(path, RTLD_NOW | RTLD_NODELETE);
    return *module ? NULL : FAIL("%s", dlerror());
  }
  return FAIL("this build has no %s module (lode-%s.so)", kind, kind);
}

Status device_open_gpu(Device *device, const char *kind, DeviceWish wish) {
  *device = (Device){0};
  TRY(load_module(kind, &device->module));
  const Backend *backend = dlsym(device->module, "lode_backend");
  Status status = NULL;
  if (!backend || strcmp(backend->stamp, LODE_STAMP) != 0) {
    status = FAIL("lode-%s.so is from another build of lode; install the two together", kind);
  } else {
    device->backend = backend;
    backend->open(device, wish);
    if (device->fault) status = FAIL("%s", device->fault);
  }
  int listed = device->listed;
  if (status) device_close(device);
  device->listed = listed;
  return status;
}

void device_close(Device *device) {
  if (device->backend) {
    device_release(device, device->workspace, device->workspace_bytes);
    device->backend->close(device);
  }
  if (device->module) dlclose(device->module);
  *device = (Device){0};
}

const void *device_kernels(const Device *device, const char *symbol) {
  return device->module ? dlsym(device->module, symbol) : NULL;
}

Status device_finish(Device *device) {
  device->backend->finish(device);
  return device->fault ? FAIL("%s: %s", device->backend->name, device->fault) : NULL;
}

void device_upload(Device *device, void *buffer, size_t offset, const void *host, size_t bytes) {
  if (bytes) device->backend->upload(device, buffer, offset, host, bytes);
}

void device_upload_aside(Device *device, void *buffer, size_t offset, const void *host, size_t bytes) {
  if (bytes) device->backend->upload_aside(device, buffer, offset, host, bytes);
}

Status device_download(Device *device, void *host, const void *buffer, size_t offset, size_t bytes) {
  if (bytes) device->backend->download(device, host, buffer, offset, bytes);
  return device_finish(device);
}

void device_copy(Device *device, void *to, const void *from, size_t bytes) {
  if (bytes) device->backend->copy(device, to, from, bytes);
}

void *device_view(Arena *arena, const void *host, int64_t count, size_t unit) {
  if (!host || !device_is_gpu(arena->device)) return (void *)host;
  void *buffer = arena_allocate(arena, count, unit);
  if (buffer) device_upload(arena->device, buffer, 0, host, count * unit);
  return buffer;
}
