#include "core/tuned.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

CacheFile tuned_file(const Device *device) {
  const char *const keys[] = {LODE_VERSION, device->backend->name, device->name};
  return cache_file(keys, LENGTH(keys), ".launches");
}

Status tuned_store(const Device *device, const LaunchShape shapes[TUNABLES]) {
  CacheFile file = tuned_file(device);
  if (!*file.path) return FAIL("cannot store the launch shapes: set HOME or XDG_CACHE_HOME");
  if (cache_write(&file, (Span){(const char *)shapes, TUNABLES * sizeof *shapes})) return NULL;
  return cannot_write(EXIT_FAILED, file.path);
}

bool tuned_recall(Device *device) {
  CacheFile file = tuned_file(device);
  size_t bytes = 0;
  char *stored = cache_read(&file, &bytes);
  bool found = stored && bytes == sizeof device->launches.wanted;
  if (found) memcpy(device->launches.wanted, stored, bytes);
  free(stored);
  return found;
}
