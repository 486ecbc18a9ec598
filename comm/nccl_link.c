#include "comm/nccl_link.h"

#include <dlfcn.h>
#include <nccl.h>
#include <stdio.h>
#include <stdlib.h>

#define NCCL_FUNCTIONS(each)                                                                                \
  each(ncclGetVersion) each(ncclGetErrorString) each(ncclGetUniqueId) each(ncclCommInitRank)                \
      each(ncclCommDestroy) each(ncclCommAbort) each(ncclGroupStart) each(ncclGroupEnd) each(ncclBroadcast) \
          each(ncclAllReduce) each(ncclSend) each(ncclRecv) each(ncclCommGetAsyncError)

struct Nccl {
  void *library;
  ncclComm_t ranks;
  Comm *comm;
  cudaStream_t stream;
  char fault[128];
#define DECLARE(name) __typeof__(name) *(name);
  NCCL_FUNCTIONS(DECLARE)
};

Status nccl_load(Nccl **nccl) {
  Nccl *made = *nccl = calloc(1, sizeof **nccl);
  if (!made) return FAIL("out of host memory");
  made->library = dlopen("libnccl.so.2", RTLD_NOW | RTLD_NODELETE);
  if (!made->library) made->library = dlopen(LODE_NCCL_LIBRARY, RTLD_NOW | RTLD_NODELETE);
  bool complete = made->library;
#define FIND(name) complete = complete && (*(void **)&made->name = dlsym(made->library, #name));
  NCCL_FUNCTIONS(FIND)
  if (complete) return NULL;
  Status status = REFUSE("cannot load NCCL: %s", dlerror());
  nccl_close(nccl, false);
  return status;
}

int nccl_version(const Nccl *nccl) {
  int version = 0;
  nccl->ncclGetVersion(&version);
  return version;
}

static Status check(const Nccl *nccl, ncclResult_t result) {
  return result == ncclSuccess ? NULL : FAIL("NCCL: %s", nccl->ncclGetErrorString(result));
}

// An operation that fails on its way leaves the device's queue waiting for ever.
static const char *probe(void *context) {
  Nccl *nccl = context;
  ncclResult_t result = ncclSuccess;
  nccl->ncclCommGetAsyncError(nccl->ranks, &result);
  if (result == ncclSuccess || result == ncclInProgress) return NULL;
  snprintf(nccl->fault, sizeof nccl->fault, "NCCL: %s", nccl->ncclGetErrorString(result));
  return nccl->fault;
}

Status nccl_connect(Nccl *nccl, Comm *comm, Device *device) {
  nccl->comm = comm;
  nccl->stream = device->stream;
  ncclUniqueId id;
  if (comm->rank == 0) TRY(check(nccl, nccl->ncclGetUniqueId(&id)));
  TRY(comm_broadcast(comm, &id, sizeof id));
  TRY(check(nccl, nccl->ncclCommInitRank(&nccl->ranks, comm->size, id, comm->rank)));
  watch_probe(comm->watch, probe, nccl);
  return NULL;
}

void nccl_close(Nccl **nccl, bool failed) {
  if (!*nccl) return;
  if ((*nccl)->comm) watch_probe((*nccl)->comm->watch, NULL, NULL);
  if ((*nccl)->ranks) (failed ? (*nccl)->ncclCommAbort : (*nccl)->ncclCommDestroy)((*nccl)->ranks);
  if ((*nccl)->library) dlclose((*nccl)->library);
  free(*nccl);
  *nccl = NULL;
}

// The agreement is between the hosts, so the GPUs work on meanwhile. An error in a group shows at its end.
static Status begin_group(Nccl *nccl, int64_t bytes_sent) {
  TRY(comm_agree(nccl->comm, NULL));
  nccl->comm->bytes_sent += bytes_sent;
  return check(nccl, nccl->ncclGroupStart());
}

// NCCL gathers only equal parts, so each rank broadcasts its own.
Status nccl_share(Nccl *nccl, void *buffer, const int64_t *bounds, size_t unit) {
  const Comm *comm = nccl->comm;
  TRY(begin_group(nccl, (bounds[comm->rank + 1] - bounds[comm->rank]) * (int64_t)unit * (comm->size - 1)));
  for (int rank = 0; rank < comm->size; rank++) {
    char *part = (char *)buffer + bounds[rank] * unit;
    size_t bytes = (bounds[rank + 1] - bounds[rank]) * unit;
    if (bytes) nccl->ncclBroadcast(part, part, bytes, ncclChar, rank, nccl->ranks, nccl->stream);
  }
  return check(nccl, nccl->ncclGroupEnd());
}

static void post(Nccl *nccl, Message send, Message receive) {
  if (send.count) nccl->ncclSend(send.bytes, send.count, ncclChar, send.rank, nccl->ranks, nccl->stream);
  if (receive.count)
    nccl->ncclRecv(receive.bytes, receive.count, ncclChar, receive.rank, nccl->ranks, nccl->stream);
}

Status nccl_exchange(Nccl *nccl, Message send, Message receive) {
  TRY(begin_group(nccl, send.count));
  post(nccl, send, receive);
  return check(nccl, nccl->ncclGroupEnd());
}

Status nccl_deal(Nccl *nccl, Deal sent, Deal received, size_t unit) {
  TRY(begin_group(nccl, sent.starts[nccl->comm->size] * (int64_t)unit));
  for (int rank = 0; rank < nccl->comm->size; rank++)
    post(nccl, deal_message(sent, rank, unit), deal_message(received, rank, unit));
  return check(nccl, nccl->ncclGroupEnd());
}

Status nccl_sum(Nccl *nccl, void *buffer, int64_t count) {
  TRY(begin_group(nccl, count * (int64_t)sizeof(double)));
  nccl->ncclAllReduce(buffer, buffer, count, ncclDouble, ncclSum, nccl->ranks, nccl->stream);
  return check(nccl, nccl->ncclGroupEnd());
}
