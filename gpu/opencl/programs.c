// Builds programs, keeps them in the user's cache, and launches their kernels.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/cache.h"
#include "launch.h"
#include "runtime.h"

enum { MOST_KERNELS = 8 };
// Drivers take a little local memory for a kernel's arguments and for alignment.
enum { DRIVERS_LOCAL_BYTES = 256 };

typedef struct Program {
  struct Program *next;
  const Source *source;
  Precision precision;
  cl_program handle;
  Kernel kernels[MOST_KERNELS];
  int kernel_count;
} Program;

static CacheFile file_for(const State *state, const Source *source, const char *options) {
  const Property name = device_text(state->id, CL_DEVICE_NAME),
                 version = device_text(state->id, CL_DEVICE_VERSION),
                 driver = device_text(state->id, CL_DRIVER_VERSION);
  const char *const keys[] = {name.text, version.text, driver.text, options, source->text};
  return cache_file(keys, LENGTH(keys), ".program");
}

// NULL if the driver no longer accepts it, too.
static cl_program recall(const State *state, const CacheFile *file, const char *options) {
  size_t bytes = 0;
  char *binary = cache_read(file, &bytes);
  if (!binary) return NULL;
  cl_program program = clCreateProgramWithBinary(
      state->context, 1, &state->id, &bytes, &(const unsigned char *){(unsigned char *)binary}, NULL, NULL);
  free(binary);
  if (!program || clBuildProgram(program, 1, &state->id, options, NULL, NULL) == CL_SUCCESS) return program;
  clReleaseProgram(program);
  return NULL;
}

// A run that cannot store its programs only starts later next time.
static void store(cl_program program, const CacheFile *file) {
  size_t bytes = 0;
  clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof bytes, &bytes, NULL);
  char *binary = bytes ? malloc(bytes) : NULL;
  if (binary && clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL) == CL_SUCCESS)
    cache_write(file, (Span){binary, bytes});
  free(binary);
}

static void show_log(const State *state, cl_program program) {
  size_t bytes = 0;
  clGetProgramBuildInfo(program, state->id, CL_PROGRAM_BUILD_LOG, 0, NULL, &bytes);
  char *log = calloc(bytes + 1, 1);
  if (log && clGetProgramBuildInfo(program, state->id, CL_PROGRAM_BUILD_LOG, bytes, log, NULL) == CL_SUCCESS)
    fprintf(stderr, "%s\n", log);
  free(log);
}

static cl_program compile(Device *device, const Source *source, const char *options) {
  const State *state = state_of(device);
  cl_int error = CL_SUCCESS;
  cl_program program =
      clCreateProgramWithSource(state->context, 1, &(const char *){source->text}, NULL, &error);
  if (!opencl_check(device, error, "creating a program")) return program;
  error = clBuildProgram(program, 1, &state->id, options, NULL, NULL);
  if (error == CL_SUCCESS) return program;
  show_log(state, program);
  opencl_fail(device, "%s cannot build the %s kernels (error %d); the compiler's log is above", device->name,
              source->name, error);
  return program;
}

// Of the ranks that start together, one compiles and the others wait for its result.
static cl_program build(Device *device, const Source *source, Precision precision) {
  const State *state = state_of(device);
  SCOPED_SIGNALS Signals signals;
  signals_save(&signals);
  char options[256];
  snprintf(options, sizeof options, "-cl-std=CL1.2 -w -DREAL=%s%s %s",
           precision == PRECISION_DOUBLE ? "double" : "float", device->lacks_double ? " -DLACKS_DOUBLE" : "",
           source->options);
  CacheFile file = file_for(state, source, options);
  cl_program program = recall(state, &file, options);
  if (program) return program;
  int lock = cache_lock(&file);
  if (!(program = recall(state, &file, options))) {
    program = compile(device, source, options);
    if (!device->fault) store(program, &file);
  }
  cache_unlock(lock);
  return program;
}

static Program *find_program(Device *device, const Source *source, Precision precision) {
  State *state = state_of(device);
  for (Program *program = state->programs; program; program = program->next)
    if (program->source == source && program->precision == precision) return program;
  Program *program = malloc(sizeof *program);
  if (!program) {
    opencl_fail(device, "out of host memory");
    return NULL;
  }
  *program = (Program){state->programs, source, precision, .handle = build(device, source, precision)};
  return state->programs = program;
}

size_t opencl_local_bytes(const Device *device) {
  return state_of(device)->local_bytes - DRIVERS_LOCAL_BYTES;
}

static size_t kernel_number(const Device *device, cl_kernel kernel, cl_kernel_work_group_info name) {
  size_t value = 1;
  clGetKernelWorkGroupInfo(kernel, state_of(device)->id, name, sizeof value, &value, NULL);
  return value;
}

Kernel opencl_kernel(Device *device, const Source *source, Precision precision, const char *name) {
  Kernel kernel = {NULL, name, 1, 1, opencl_local_bytes(device)};
  Program *program = device->fault ? NULL : find_program(device, source, precision);
  if (!program || device->fault) return kernel;
  for (int i = 0; i < program->kernel_count; i++)
    if (strcmp(program->kernels[i].name, name) == 0) return program->kernels[i];
  cl_int error = CL_OUT_OF_RESOURCES;
  if (program->kernel_count < MOST_KERNELS) kernel.handle = clCreateKernel(program->handle, name, &error);
  if (!opencl_check(device, error, name)) return kernel;
  kernel.most_size = (int)smaller(smaller(LARGEST_GROUP, device->group_limit),
                                  (int64_t)kernel_number(device, kernel.handle, CL_KERNEL_WORK_GROUP_SIZE));
  kernel.lanes = (int)larger(
      1, (int64_t)kernel_number(device, kernel.handle, CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE));
  return program->kernels[program->kernel_count++] = kernel;
}

void opencl_launch(Device *device, Kernel kernel, LaunchShape shape, const Argument *arguments, int count) {
  if (shape.groups <= 0 || device->fault) return;
  cl_int error = CL_SUCCESS;
  cl_uint index = 0;
  for (const Argument *argument = arguments; argument < arguments + count && !error; argument++) {
    if (argument->kind == ARGUMENT_BUFFER) {
      Place place = opencl_locate(device, argument->pointer);
      error = clSetKernelArg(kernel.handle, index++, sizeof(cl_mem), &place.buffer);
      if (!error) error = clSetKernelArg(kernel.handle, index++, sizeof place.offset, &place.offset);
    } else {
      error = clSetKernelArg(kernel.handle, index++, argument->bytes, argument->pointer);
    }
  }
  if (!opencl_check(device, error, kernel.name)) return;
  cl_command_queue queue = state_of(device)->queue;
  size_t size = shape.size, threads = shape.groups * size;
  error = clEnqueueNDRangeKernel(queue, kernel.handle, 1, NULL, &threads, &size, 0, NULL, NULL);
  opencl_check(device, error ? error : clFlush(queue), kernel.name);
}

void opencl_release_programs(Device *device) {
  State *state = state_of(device);
  for (Program *program; (program = state->programs); free(program)) {
    state->programs = program->next;
    for (int i = 0; i < program->kernel_count; i++) clReleaseKernel(program->kernels[i].handle);
    if (program->handle) clReleaseProgram(program->handle);
  }
}
