#include "comm/link.h"

#include <stdlib.h>
#include <string.h>

#include "comm/nccl_link.h"

static Status find_shared_gpu(Comm *comm, const Device *device, bool *shared) {
  SCOPED Arena scratch = {0};
  unsigned char(*uuids)[DEVICE_UUID_BYTES] = NULL;
  TRY(comm_gather(comm, &scratch, device->uuid, DEVICE_UUID_BYTES, (void **)&uuids));
  int64_t found = 0;
  for (int rank = 0; rank < comm->rank; rank++)
    found |= memcmp(uuids[rank], device->uuid, DEVICE_UUID_BYTES) == 0;
  TRY(comm_reduce_integers(comm, &found, 1, COMM_MAX));
  *shared = found;
  return NULL;
}

Status link_open(Link *link, Comm *comm, Device *device, Collectives wanted) {
  *link = (Link){.comm = comm, .device = device};
  bool demanded = wanted == COLLECTIVES_NCCL, is_cuda = strcmp(device->backend->name, "cuda") == 0,
       shared = false;
  if (demanded && !is_cuda) return REFUSE("--collectives nccl needs a CUDA device");
  if (wanted == COLLECTIVES_MPI || !is_cuda || (comm->size == 1 && !demanded)) return NULL;
  TRY(find_shared_gpu(comm, device, &shared));
  if (shared && !demanded) return NULL;
  // NCCL takes ranks with different NCCL_HOSTIDs for different hosts, and then accepts them.
  if (shared && !getenv("NCCL_HOSTID"))
    return REFUSE("NCCL needs a GPU for each rank, and some ranks share one; use --collectives mpi");

  Status loaded = nccl_load(&link->nccl);
  if (demanded) TRY(loaded);
  int64_t missing = loaded != NULL;
  status_free(loaded);
  TRY(comm_reduce_integers(comm, &missing, 1, COMM_MAX));
  if (!missing) return nccl_connect(link->nccl, comm, device);
  nccl_close(&link->nccl, false);
  return NULL;
}

void link_close(Link *link) {
  if (link->nccl) nccl_close(&link->nccl, link->comm->failed_with);
  arena_free(&link->memory);
}

const char *link_name(const Link *link) { return link->nccl ? "nccl" : "mpi"; }

// Host memory that mirrors `buffer`, holding bytes `first` to `end` of it.
static Status stage_out(Link *link, void *buffer, int64_t bytes, int64_t first, int64_t end, char **host) {
  *host = buffer;
  if (!device_is_gpu(link->device)) return NULL;
  if (!link->stage || bytes > link->stage_bytes)
    link->stage = arena_resize(&link->memory, link->stage, 0, link->stage_bytes = bytes, 1);
  TRY(arena_status(&link->memory));
  *host = link->stage;
  return device_download(link->device, *host + first, buffer, first, end - first);
}

static void stage_in(Link *link, void *buffer, int64_t first, int64_t end) {
  if (device_is_gpu(link->device))
    device_upload(link->device, buffer, first, link->stage + first, end - first);
}

Status link_share(Link *link, void *buffer, const int64_t *bounds, size_t unit) {
  Comm *comm = link->comm;
  if (link->nccl) return nccl_share(link->nccl, buffer, bounds, unit);
  if (comm->size == 1) return NULL;
  int64_t first = bounds[comm->rank] * (int64_t)unit, end = bounds[comm->rank + 1] * (int64_t)unit;
  int64_t bytes = bounds[comm->size] * (int64_t)unit;
  char *host = NULL;
  TRY(stage_out(link, buffer, bytes, first, end, &host));
  TRY(comm_share(comm, host, bounds, unit));
  stage_in(link, buffer, 0, first);
  stage_in(link, buffer, end, bytes);
  return NULL;
}

Status link_rotate(Link *link, void *buffer, const int64_t *bounds, size_t unit, int part) {
  Comm *comm = link->comm;
  if (comm->size == 1) return NULL;
  int next = (part + 1) % comm->size;
  int64_t size = (int64_t)unit, out = bounds[part] * size, in = bounds[next] * size;
  Message send = {(comm->rank + comm->size - 1) % comm->size, (char *)buffer + out,
                  bounds[part + 1] * size - out};
  Message receive = {(comm->rank + 1) % comm->size, (char *)buffer + in, bounds[next + 1] * size - in};
  if (link->nccl) return nccl_exchange(link->nccl, send, receive);
  char *host = NULL;
  TRY(stage_out(link, buffer, bounds[comm->size] * size, out, out + send.count, &host));
  send.bytes = host + out;
  receive.bytes = host + in;
  TRY(comm_exchange(comm, &send, 1, &receive, 1));
  stage_in(link, buffer, in, in + receive.count);
  return NULL;
}

Status link_deal(Link *link, Deal sent, Deal received, size_t unit) {
  Comm *comm = link->comm;
  if (link->nccl) return nccl_deal(link->nccl, sent, received, unit);
  if (!device_is_gpu(link->device)) return comm_deal(comm, sent, received, unit);
  int64_t out = sent.starts[comm->size] * (int64_t)unit, in = received.starts[comm->size] * (int64_t)unit;
  char *host = NULL;
  TRY(stage_out(link, sent.array, out + in, 0, out, &host));
  TRY(comm_deal(comm, (Deal){host, sent.starts}, (Deal){host + out, received.starts}, unit));
  device_upload(link->device, received.array, 0, host + out, in);
  return NULL;
}

Status link_sum(Link *link, void *buffer, int64_t count) {
  if (link->nccl) return nccl_sum(link->nccl, buffer, count);
  int64_t bytes = count * (int64_t)sizeof(double);
  char *host = NULL;
  TRY(stage_out(link, buffer, bytes, 0, bytes, &host));
  TRY(comm_reduce_doubles(link->comm, (double *)host, count, COMM_SUM));
  stage_in(link, buffer, 0, bytes);
  return NULL;
}
