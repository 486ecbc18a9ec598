// What the kernels' launchers need from the runtime. After a fault, all of it does nothing.
#pragma once

#include <CL/cl.h>

#include "core/backend.h"
#include "core/real.h"

// A program's text. cmake/opencl.cmake lists the files of each.
typedef struct {
  const char *name, *options, *text;
} Source;

extern const Source search_source, als_gram_source, als_direct_source, ccd_source, ccd_without_window_source,
    measure_source;

// Every device allows less or more; no kernel here gains from more.
enum { LARGEST_GROUP = 256 };

typedef struct {
  cl_kernel handle;
  const char *name;
  int most_size;       // Of a work-group.
  int lanes;           // Sizes that are multiples of this run best. No kernel's answer depends on it.
  size_t local_bytes;  // What a ROOM argument may take.
} Kernel;

// Builds the program when it is first needed. `name` has to outlive the device.
Kernel opencl_kernel(Device *device, const Source *source, Precision precision, const char *name);

// The local memory that a launcher can count on before it has a kernel.
size_t opencl_local_bytes(const Device *device);

typedef struct {
  enum { ARGUMENT_BUFFER, ARGUMENT_VALUE, ARGUMENT_ROOM } kind;
  const void *pointer;
  size_t bytes;
} Argument;

// The counterparts of a kernel's parameters: BUFFER(type, name) from prelude.cl, a value, and local memory.
#define BUFFER(address) ((Argument){ARGUMENT_BUFFER, address, 0})
// NOLINTNEXTLINE(bugprone-macro-parentheses): it is a type.
#define VALUE(type, value) ((Argument){ARGUMENT_VALUE, (type[]){value}, sizeof(type)})
#define ROOM(bytes) ((Argument){ARGUMENT_ROOM, NULL, bytes})

// Does nothing for a shape without groups.
void opencl_launch(Device *device, Kernel kernel, LaunchShape shape, const Argument *arguments, int count);
#define LAUNCH(device, kernel, shape, ...)                        \
  opencl_launch(device, kernel, shape, (Argument[]){__VA_ARGS__}, \
                sizeof((Argument[]){__VA_ARGS__}) / sizeof(Argument))

// At least one thread for each of `count` things.
static inline LaunchShape per_thread(Kernel kernel, int64_t count) {
  int size = (int)smaller(kernel.most_size, 64);
  return (LaunchShape){divide_up(count, size), size};
}

// A processor runs a group's threads one after the other, so there a group is a single thread.
static inline int usual_size(const Device *device, int on_a_gpu) {
  return device->is_processor ? 1 : on_a_gpu;
}

// In multiples of four bytes.
void opencl_zero(Device *device, void *buffer, size_t bytes);
