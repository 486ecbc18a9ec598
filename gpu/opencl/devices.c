// Finds the devices of all platforms, and numbers them from the best down.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime.h"

enum { MOST_PLATFORMS = 16, MOST_DEVICES = 128 };

typedef enum { PROCESSOR, OTHER_DEVICE, INTEGRATED_GPU, DISCRETE_GPU } Class;

typedef struct {
  cl_device_id id;
  Class class;
  uint64_t speed;  // Only a guess, as vendors mean different things by a unit.
  int found_at;
} Candidate;

Property device_text(cl_device_id id, cl_device_info name) {
  Property property = {""};
  clGetDeviceInfo(id, name, sizeof property.text - 1, property.text, NULL);
  return property;
}

static uint64_t device_number(cl_device_id id, cl_device_info name) {
  union {
    cl_uint narrow;
    cl_ulong wide;
  } value = {.wide = 0};
  size_t bytes = 0;
  clGetDeviceInfo(id, name, sizeof value, &value, &bytes);
  return bytes == sizeof value.narrow ? value.narrow : value.wide;
}

static bool is_usable(cl_device_id id) {
  return device_number(id, CL_DEVICE_AVAILABLE) && device_number(id, CL_DEVICE_COMPILER_AVAILABLE) &&
         strverscmp(device_text(id, CL_DEVICE_OPENCL_C_VERSION).text, "OpenCL C 1.2") >= 0;
}

static Class class_of(cl_device_id id) {
  uint64_t type = device_number(id, CL_DEVICE_TYPE);
  if (!(type & CL_DEVICE_TYPE_GPU)) return type & CL_DEVICE_TYPE_CPU ? PROCESSOR : OTHER_DEVICE;
  return device_number(id, CL_DEVICE_HOST_UNIFIED_MEMORY) ? INTEGRATED_GPU : DISCRETE_GPU;
}

static int better_first(const void *first, const void *second) {
  const Candidate *a = first, *b = second;
  if (a->class != b->class) return a->class > b->class ? -1 : 1;
  if (a->speed != b->speed) return a->speed > b->speed ? -1 : 1;
  return a->found_at - b->found_at;
}

// A platform that fails has no devices.
static int list_devices(Candidate candidates[MOST_DEVICES]) {
  cl_platform_id platforms[MOST_PLATFORMS];
  cl_uint platform_count = 0;
  int count = 0;
  clGetPlatformIDs(MOST_PLATFORMS, platforms, &platform_count);
  for (int platform = 0; platform < smaller(platform_count, MOST_PLATFORMS); platform++) {
    cl_device_id ids[MOST_DEVICES];
    cl_uint found = 0;
    if (clGetDeviceIDs(platforms[platform], CL_DEVICE_TYPE_ALL, MOST_DEVICES, ids, &found) != CL_SUCCESS)
      continue;
    for (int i = 0; i < smaller(found, MOST_DEVICES) && count < MOST_DEVICES; i++) {
      if (!is_usable(ids[i])) continue;
      uint64_t speed = device_number(ids[i], CL_DEVICE_MAX_COMPUTE_UNITS) *
                       device_number(ids[i], CL_DEVICE_MAX_CLOCK_FREQUENCY);
      candidates[count] = (Candidate){ids[i], class_of(ids[i]), speed, count};
      count++;
    }
  }
  qsort(candidates, count, sizeof *candidates, better_first);
  return count;
}

static bool lacks_double(cl_device_id id) { return !device_number(id, CL_DEVICE_DOUBLE_FP_CONFIG); }

static const char *objection(const Candidate *candidate, DeviceWish wish) {
  if (wish.only_gpus && candidate->class < INTEGRATED_GPU) return "is no GPU";
  return wish.needs_double && lacks_double(candidate->id) ? "has no double precision" : NULL;
}

// Takes the best device that will do, or one of its equals. If none will, the best of all.
static void take_best(Device *device, const Candidate *candidates, DeviceWish wish) {
  const Candidate *best = candidates, *end = candidates + device->listed;
  while (best < end && objection(best, wish)) best++;
  if (best == end) return;
  for (const Candidate *next = best + 1;
       next < end && next->class == best->class && next->speed == best->speed && !objection(next, wish);
       next++)
    device->present++;
  device->index = (int)(best - candidates) + wish.local_rank % device->present;
}

static void describe(Device *device, const Candidate *candidate) {
  cl_device_id id = state_of(device)->id = candidate->id;
  snprintf(device->name, sizeof device->name, "%s", device_text(id, CL_DEVICE_NAME).text);
  size_t sizes[16] = {0};
  clGetDeviceInfo(id, CL_DEVICE_MAX_WORK_ITEM_SIZES, sizeof sizes, sizes, NULL);
  device->group_limit =
      (int)smaller((int64_t)sizes[0], (int64_t)device_number(id, CL_DEVICE_MAX_WORK_GROUP_SIZE));
  device->units = (int)device_number(id, CL_DEVICE_MAX_COMPUTE_UNITS);
  device->is_processor = candidate->class == PROCESSOR;
  device->lacks_double = lacks_double(id);
  device->memory_bytes = device_number(id, CL_DEVICE_GLOBAL_MEM_SIZE);
  device->buffer_limit = device_number(id, CL_DEVICE_MAX_MEM_ALLOC_SIZE);
  state_of(device)->local_bytes = device_number(id, CL_DEVICE_LOCAL_MEM_SIZE);
}

void opencl_select(Device *device, DeviceWish wish) {
  Candidate candidates[MOST_DEVICES];
  device->listed = list_devices(candidates);
  device->present = 1;
  if (wish.number == BEST_DEVICE)
    take_best(device, candidates, wish);
  else
    device->index = wish.number;
  if (device->listed == 0) {
    opencl_fail(device, "no driver offers a device with OpenCL C 1.2");
  } else if (device->index >= device->listed) {
    opencl_fail(device, "`lode doctor` lists no opencl:%d", device->index);
  } else {
    describe(device, &candidates[device->index]);
    const char *why_not = objection(&candidates[device->index], wish);
    if (why_not) opencl_fail(device, "%s %s", device->name, why_not);
  }
}
