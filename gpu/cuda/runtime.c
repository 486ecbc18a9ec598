// The CUDA back end: one stream per rank.
#include "runtime.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/parallel_copy.h"

// The driver copies pageable memory on one core, at a fifth of the bus's speed. So large transfers go
// through two pinned buffers, one being filled by all threads while the other travels.
enum { STAGE_BYTES = 16 << 20, STAGES = 2, SMALL_TRANSFER = 1 << 20 };

typedef struct {
  char *stages;
  cudaEvent_t idle[STAGES];
  pthread_t retirer;
  bool is_retired;
} State;

static void open_cuda(Device *device, int index) {
  cudaError_t error = cudaGetDeviceCount(&device->present);
  if (error == cudaErrorInsufficientDriver) device->fault = "the NVIDIA driver is missing or too old";
  if (!cuda_check(device, error)) return;
  device->index = index % device->present;
  struct cudaDeviceProp properties;
  if (!cuda_check(device, cudaSetDevice(device->index)) ||
      !cuda_check(device, cudaGetDeviceProperties(&properties, device->index)))
    return;
  snprintf(device->name, sizeof device->name, "%s", properties.name);
  memcpy(device->uuid, properties.uuid.bytes, sizeof device->uuid);
  device->units = properties.multiProcessorCount;
  device->memory_bytes = properties.totalGlobalMem;
  if (properties.major * 10 + properties.minor < LODE_LOWEST_CAPABILITY)
    device->fault = "this build has no kernels for so old a GPU";
  State *state = device->state = calloc(1, sizeof *state);
  if (!cuda_check(device, state ? cudaSuccess : cudaErrorMemoryAllocation)) return;
  cuda_check(device, cudaStreamCreateWithFlags((cudaStream_t *)&device->stream, cudaStreamNonBlocking));
  cuda_check(device, cudaMallocHost((void **)&state->stages, (size_t)STAGES * STAGE_BYTES));
  for (int i = 0; i < STAGES; i++)
    cuda_check(device, cudaEventCreateWithFlags(&state->idle[i], cudaEventDisableTiming));
}

// Destroying a context takes about 0.1 s, and frees all that is in it.
static void *destroy_context(void *argument) {
  if (cudaSetDevice(((const Device *)argument)->index) == cudaSuccess) cudaDeviceReset();
  return NULL;
}

static void retire(Device *device) {
  State *state = device->state;
  device_release(device, device->workspace, device->workspace_bytes);
  device->workspace = NULL;
  state->is_retired = pthread_create(&state->retirer, NULL, destroy_context, device) == 0;
}

static void close_cuda(Device *device) {
  State *state = device->state;
  if (!state) return;
  if (state->is_retired) {
    pthread_join(state->retirer, NULL);
  } else {
    for (int i = 0; i < STAGES; i++)
      if (state->idle[i]) cudaEventDestroy(state->idle[i]);
    cudaFreeHost(state->stages);
    if (device->stream) cudaStreamDestroy(stream_of(device));
  }
  free(state);
}

static void *allocate(Device *device, size_t bytes) {
  void *buffer = NULL;
  cudaError_t error = cudaMalloc(&buffer, bytes);
  // Lack of room is the caller's to report, and must not be taken for the next launch's error.
  if (error == cudaErrorMemoryAllocation) cudaGetLastError();
  if (error == cudaErrorMemoryAllocation || !cuda_check(device, error)) return NULL;
  cuda_zero(device, buffer, bytes);
  return buffer;
}

static void release(Device *device, void *buffer, size_t bytes) { cuda_check(device, cudaFree(buffer)); }

static char *stage_of(const State *state, size_t at) {
  return state->stages + at / STAGE_BYTES % STAGES * STAGE_BYTES;
}
static cudaEvent_t event_of(const State *state, size_t at) { return state->idle[at / STAGE_BYTES % STAGES]; }
static size_t piece_of(size_t bytes, size_t at) {
  return bytes - at < STAGE_BYTES ? bytes - at : STAGE_BYTES;
}

static void transfer(Device *device, void *to, const void *from, size_t bytes) {
  if (!device->fault)
    cuda_check(device, cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_of(device)));
}

static void upload(Device *device, void *buffer, size_t offset, const void *host, size_t bytes) {
  const State *state = device->state;
  if (bytes <= SMALL_TRANSFER) transfer(device, (char *)buffer + offset, host, bytes);
  for (size_t at = 0; bytes > SMALL_TRANSFER && at < bytes; at += STAGE_BYTES) {
    if (!cuda_check(device, cudaEventSynchronize(event_of(state, at)))) return;
    parallel_copy(stage_of(state, at), (const char *)host + at, piece_of(bytes, at));
    transfer(device, (char *)buffer + offset + at, stage_of(state, at), piece_of(bytes, at));
    cuda_check(device, cudaEventRecord(event_of(state, at), stream_of(device)));
  }
}

static void download(Device *device, void *host, const void *buffer, size_t offset, size_t bytes) {
  const State *state = device->state;
  if (bytes <= SMALL_TRANSFER) transfer(device, host, (const char *)buffer + offset, bytes);
  for (size_t next = 0; bytes > SMALL_TRANSFER && next < bytes + STAGE_BYTES; next += STAGE_BYTES) {
    if (next < bytes) {
      transfer(device, stage_of(state, next), (const char *)buffer + offset + next, piece_of(bytes, next));
      cuda_check(device, cudaEventRecord(event_of(state, next), stream_of(device)));
    }
    size_t at = next - STAGE_BYTES;
    if (next > 0 && cuda_check(device, cudaEventSynchronize(event_of(state, at))))
      parallel_copy((char *)host + at, stage_of(state, at), piece_of(bytes, at));
  }
}

static void finish(Device *device) {
  cuda_check(device, cudaSetDevice(device->index));
  cuda_check(device, cudaStreamSynchronize(stream_of(device)));
}

__attribute__((visibility("default"))) const Backend lode_backend = {.version = LODE_VERSION,
                                                                     .name = "cuda",
                                                                     .open = open_cuda,
                                                                     .close = close_cuda,
                                                                     .allocate = allocate,
                                                                     .release = release,
                                                                     .upload = upload,
                                                                     .download = download,
                                                                     .copy = transfer,
                                                                     .finish = finish,
                                                                     .retire = retire};
