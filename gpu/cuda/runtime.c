// The CUDA back end: one stream per rank, and one more for uploads that overlap its kernels.
#include "runtime.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/parallel_copy.h"
#include "stamp.h"

// The driver copies pageable memory on one core, at a fifth of the bus's speed. So large transfers go
// through two pinned buffers, one being filled by all threads while the other travels.
enum { STAGE_BYTES = 16 << 20, STAGES = 2, SMALL_TRANSFER = 1 << 20 };

typedef struct {
  cudaStream_t stream;
  char *stages;
  cudaEvent_t idle[STAGES];
  pthread_mutex_t in_use;
} Channel;

typedef struct {
  Channel queued, aside;  // The second is opened when first used.
  pthread_t retirer;
  bool is_retired;
} State;

static void open_channel(Device *device, Channel *channel) {
  pthread_mutex_init(&channel->in_use, NULL);
  cuda_check(device, cudaStreamCreateWithFlags(&channel->stream, cudaStreamNonBlocking));
  cuda_check(device, cudaMallocHost((void **)&channel->stages, (size_t)STAGES * STAGE_BYTES));
  for (int i = 0; i < STAGES; i++)
    cuda_check(device, cudaEventCreateWithFlags(&channel->idle[i], cudaEventDisableTiming));
}

static void close_channel(const Channel *channel) {
  for (int i = 0; i < STAGES; i++)
    if (channel->idle[i]) cudaEventDestroy(channel->idle[i]);
  cudaFreeHost(channel->stages);
  if (channel->stream) cudaStreamDestroy(channel->stream);
}

static void open_cuda(Device *device, DeviceWish wish) {
  cudaError_t error = cudaGetDeviceCount(&device->listed);
  if (error == cudaErrorInsufficientDriver) device->fault = "the NVIDIA driver is missing or too old";
  if (!cuda_check(device, error)) return;
  device->present = wish.number == BEST_DEVICE ? device->listed : 1;
  device->index = wish.number == BEST_DEVICE ? wish.local_rank % device->present : wish.number;
  struct cudaDeviceProp properties;
  if (!cuda_check(device, cudaSetDevice(device->index)) ||
      !cuda_check(device, cudaGetDeviceProperties(&properties, device->index)))
    return;
  snprintf(device->name, sizeof device->name, "%s", properties.name);
  memcpy(device->uuid, properties.uuid.bytes, sizeof device->uuid);
  device->units = properties.multiProcessorCount;
  device->group_limit = properties.maxThreadsPerBlock;
  device->memory_bytes = device->buffer_limit = properties.totalGlobalMem;
  if (properties.major * 10 + properties.minor < LODE_LOWEST_CAPABILITY)
    device->fault = "this build has no kernels for so old a GPU";
  State *state = device->state = calloc(1, sizeof *state);
  if (!cuda_check(device, state ? cudaSuccess : cudaErrorMemoryAllocation) || !state) return;
  open_channel(device, &state->queued);
  device->stream = state->queued.stream;
  size_t free_bytes = 0, all_bytes = 0;
  if (cuda_check(device, cudaMemGetInfo(&free_bytes, &all_bytes)))
    device->taken_bytes = all_bytes - free_bytes;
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
    close_channel(&state->queued);
    close_channel(&state->aside);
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

static char *stage_of(const Channel *channel, size_t at) {
  return channel->stages + at / STAGE_BYTES % STAGES * STAGE_BYTES;
}
static cudaEvent_t event_of(const Channel *channel, size_t at) {
  return channel->idle[at / STAGE_BYTES % STAGES];
}
static size_t piece_of(size_t bytes, size_t at) {
  return bytes - at < STAGE_BYTES ? bytes - at : STAGE_BYTES;
}

static void transfer(Device *device, const Channel *channel, void *to, const void *from, size_t bytes) {
  if (!device->fault)
    cuda_check(device, cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, channel->stream));
}

static void send(Device *device, Channel *channel, char *to, const char *host, size_t bytes) {
  pthread_mutex_lock(&channel->in_use);
  if (bytes <= SMALL_TRANSFER) transfer(device, channel, to, host, bytes);
  for (size_t at = 0; bytes > SMALL_TRANSFER && at < bytes; at += STAGE_BYTES) {
    if (!cuda_check(device, cudaEventSynchronize(event_of(channel, at)))) break;
    parallel_copy(stage_of(channel, at), host + at, piece_of(bytes, at));
    transfer(device, channel, to + at, stage_of(channel, at), piece_of(bytes, at));
    cuda_check(device, cudaEventRecord(event_of(channel, at), channel->stream));
  }
  pthread_mutex_unlock(&channel->in_use);
}

static void upload(Device *device, void *buffer, size_t offset, const void *host, size_t bytes) {
  State *state = device->state;
  cuda_check(device, cudaSetDevice(device->index));
  send(device, &state->queued, (char *)buffer + offset, host, bytes);
}

static void upload_aside(Device *device, void *buffer, size_t offset, const void *host, size_t bytes) {
  State *state = device->state;
  cuda_check(device, cudaSetDevice(device->index));
  if (!state->aside.stream) open_channel(device, &state->aside);
  send(device, &state->aside, (char *)buffer + offset, host, bytes);
  cuda_check(device, cudaStreamSynchronize(state->aside.stream));
}

static void download(Device *device, void *host, const void *buffer, size_t offset, size_t bytes) {
  Channel *channel = &((State *)device->state)->queued;
  const char *from = (const char *)buffer + offset;
  pthread_mutex_lock(&channel->in_use);
  if (bytes <= SMALL_TRANSFER) transfer(device, channel, host, from, bytes);
  for (size_t next = 0; bytes > SMALL_TRANSFER && next < bytes + STAGE_BYTES; next += STAGE_BYTES) {
    if (next < bytes) {
      transfer(device, channel, stage_of(channel, next), from + next, piece_of(bytes, next));
      cuda_check(device, cudaEventRecord(event_of(channel, next), channel->stream));
    }
    size_t at = next - STAGE_BYTES;
    if (next > 0 && cuda_check(device, cudaEventSynchronize(event_of(channel, at))))
      parallel_copy((char *)host + at, stage_of(channel, at), piece_of(bytes, at));
  }
  pthread_mutex_unlock(&channel->in_use);
}

static void copy(Device *device, void *to, const void *from, size_t bytes) {
  transfer(device, &((State *)device->state)->queued, to, from, bytes);
}

static void finish(Device *device) {
  cuda_check(device, cudaSetDevice(device->index));
  cuda_check(device, cudaStreamSynchronize(stream_of(device)));
}

__attribute__((visibility("default"))) const Backend lode_backend = {.stamp = LODE_STAMP,
                                                                     .name = "cuda",
                                                                     .open = open_cuda,
                                                                     .close = close_cuda,
                                                                     .allocate = allocate,
                                                                     .release = release,
                                                                     .upload = upload,
                                                                     .upload_aside = upload_aside,
                                                                     .download = download,
                                                                     .copy = copy,
                                                                     .finish = finish,
                                                                     .retire = retire};
