#include "core/cpu/backend.h"

#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/arena.h"
#include "core/machine.h"
#include "core/parallel_copy.h"

const char *cpu_level_name(CpuLevel level) {
  static const char *const names[] = {"baseline", "avx2", "avx512"};
  return names[level];
}

CpuLevel cpu_level(void) {
  CpuLevel best = CPU_BASELINE;
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) best = CPU_AVX2;
  if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq")) best = CPU_AVX512;
#endif
  const char *wanted = getenv("LODE_CPU");
  for (CpuLevel level = CPU_BASELINE; wanted && level < best; level++)
    if (strcmp(wanted, cpu_level_name(level)) == 0) return level;
  return best;
}

static void read_processor_name(char name[DEVICE_NAME_BYTES]) {
  FILE *file = fopen("/proc/cpuinfo", "re");
  if (!file) return;
  char line[DEVICE_NAME_BYTES];
  while (fgets(line, sizeof line, file))
    if (sscanf(line, "model name : %255[^\n]", name) == 1) break;
  fclose(file);
}

static void open_cpu(Device *device, DeviceWish wish) {
  snprintf(device->name, sizeof device->name, "CPU");
  read_processor_name(device->name);
  device->is_processor = true;
  device->listed = device->present = 1;
  device->units = omp_get_max_threads();
  device->memory_bytes = device->buffer_limit = (size_t)machine_memory_bytes();
}

static void nothing_to_do(Device *device) {}

static void *allocate(Device *device, size_t bytes) { return host_allocate(bytes); }

static void release(Device *device, void *buffer, size_t bytes) { host_release(buffer, bytes); }

static void upload(Device *device, void *buffer, size_t offset, const void *host, size_t bytes) {
  parallel_copy((char *)buffer + offset, host, bytes);
}

static void download(Device *device, void *host, const void *buffer, size_t offset, size_t bytes) {
  parallel_copy(host, (const char *)buffer + offset, bytes);
}

static void copy(Device *device, void *to, const void *from, size_t bytes) { parallel_copy(to, from, bytes); }

const Backend cpu_backend = {.name = "cpu",
                             .open = open_cpu,
                             .close = nothing_to_do,
                             .allocate = allocate,
                             .release = release,
                             .upload = upload,
                             .upload_aside = upload,
                             .download = download,
                             .copy = copy,
                             .finish = nothing_to_do};
