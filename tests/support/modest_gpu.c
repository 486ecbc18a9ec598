// Preloaded, it turns every OpenCL device into a GPU with tight limits and no double precision, and holds the
// program to them. Variables make it misbehave:
//   MODEST_BUILD_OPTIONS  are added to every build
//   MODEST_IDLE_SIZE      groups of this size solve no rows
//   MODEST_MEMORY         is the device's, in MiB
// Each compilation from source is told on standard error.
#include <CL/cl.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { GROUP_LIMIT = 48, LOCAL_BYTES = 16 << 10, BUFFER_LIMIT = 512 << 10 };

#define DRIVERS(function) (__extension__(__typeof__(function) *) dlsym(RTLD_NEXT, #function))

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info param_name, size_t param_value_size,
                       void *param_value, size_t *param_value_size_ret) {
  static const struct {
    cl_device_info name;
    cl_ulong value;
  } claims[] = {{CL_DEVICE_TYPE, CL_DEVICE_TYPE_GPU},
                {CL_DEVICE_DOUBLE_FP_CONFIG, 0},
                {CL_DEVICE_MAX_WORK_GROUP_SIZE, GROUP_LIMIT},
                {CL_DEVICE_LOCAL_MEM_SIZE, LOCAL_BYTES},
                {CL_DEVICE_MAX_MEM_ALLOC_SIZE, BUFFER_LIMIT}};
  cl_int error =
      DRIVERS(clGetDeviceInfo)(device, param_name, param_value_size, param_value, param_value_size_ret);
  for (size_t i = 0; !error && param_value && i < sizeof claims / sizeof *claims; i++)
    if (claims[i].name == param_name) memcpy(param_value, &claims[i].value, sizeof(cl_ulong));
  const char *memory = getenv("MODEST_MEMORY");
  if (memory && param_value && param_name == CL_DEVICE_GLOBAL_MEM_SIZE)
    *(cl_ulong *)param_value = strtoul(memory, NULL, 10) << 20;
  return error;
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void *host_ptr,
                      cl_int *errcode_ret) {
  return DRIVERS(clCreateBuffer)(context, flags, size > BUFFER_LIMIT ? 0 : size, host_ptr, errcode_ret);
}

cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char **strings,
                                     const size_t *lengths, cl_int *errcode_ret) {
  fputs("compiling\n", stderr);
  return DRIVERS(clCreateProgramWithSource)(context, count, strings, lengths, errcode_ret);
}

cl_int clBuildProgram(cl_program program, cl_uint num_devices, const cl_device_id *device_list,
                      const char *options, void (*pfn_notify)(cl_program program, void *user_data),
                      void *user_data) {
  if (strstr(options, "=double")) return CL_BUILD_PROGRAM_FAILURE;
  const char *more = getenv("MODEST_BUILD_OPTIONS");
  char all[1024];
  snprintf(all, sizeof all, "%s %s", options, more ? more : "");
  return DRIVERS(clBuildProgram)(program, num_devices, device_list, all, pfn_notify, user_data);
}

cl_int clSetKernelArg(cl_kernel kernel, cl_uint arg_index, size_t arg_size, const void *arg_value) {
  return arg_size > LOCAL_BYTES ? CL_OUT_OF_RESOURCES
                                : DRIVERS(clSetKernelArg)(kernel, arg_index, arg_size, arg_value);
}

cl_int clEnqueueNDRangeKernel(cl_command_queue command_queue, cl_kernel kernel, cl_uint work_dim,
                              const size_t *global_work_offset, const size_t *global_work_size,
                              const size_t *local_work_size, cl_uint num_events_in_wait_list,
                              const cl_event *event_wait_list, cl_event *event) {
  const char *idle = getenv("MODEST_IDLE_SIZE");
  if (*local_work_size > GROUP_LIMIT) return CL_INVALID_WORK_GROUP_SIZE;
  char name[64] = "";
  clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, sizeof name, name, NULL);
  if (idle && *local_work_size == strtoul(idle, NULL, 10) && strcmp(name, "solve_rows") == 0)
    return CL_SUCCESS;
  return DRIVERS(clEnqueueNDRangeKernel)(command_queue, kernel, work_dim, global_work_offset,
                                         global_work_size, local_work_size, num_events_in_wait_list,
                                         event_wait_list, event);
}
