// The CPU as a device: buffers are host memory, and kernels are done when they return.
#pragma once

#include "core/device.h"

extern const Backend cpu_backend;

// CPU kernels are compiled once for each of these; see core/cpu/vector.h.
typedef enum { CPU_BASELINE, CPU_AVX2, CPU_AVX512 } CpuLevel;

// The best that this processor runs, or less if the variable LODE_CPU names a lower one.
CpuLevel cpu_level(void);
const char *cpu_level_name(CpuLevel level);

// Lists the builds of `name` in CpuLevel's order, each wrapped in `each`.
#ifdef __x86_64__
#define CPU_BUILDS(each, name) each(name##_baseline) each(name##_avx2) each(name##_avx512)
#else
#define CPU_BUILDS(each, name) each(name##_baseline)
#endif

// Defines NAME_on(device), which gives the device's build of the kernel table NAME.
#define DECLARE_BUILD(build) extern const Table build;
#define LIST_BUILD(build) &(build),
#define KERNEL_TABLE(Type, name)                                                        \
  static const Type *name##_on(const Device *device) {                                  \
    typedef Type Table;                                                                 \
    CPU_BUILDS(DECLARE_BUILD, name)                                                     \
    static const Table *const builds[] = {CPU_BUILDS(LIST_BUILD, name)};                \
    return device_is_gpu(device) ? device_kernels(device, #name) : builds[cpu_level()]; \
  }
