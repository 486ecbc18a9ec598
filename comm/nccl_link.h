// NCCL, loaded only when ranks with GPUs need it: linking it would slow every start. The operations are
// those of comm/link.h, and join the device's queue. A build without NCCL fails in nccl_load.
#pragma once

#include "comm/comm.h"
#include "core/backend.h"

typedef struct Nccl Nccl;

Status nccl_load(Nccl **nccl);
int nccl_version(const Nccl *nccl);
Status nccl_connect(Nccl *nccl, Comm *comm, Device *device);
// After a failure, operations in flight are abandoned.
void nccl_close(Nccl **nccl, bool failed);

Status nccl_share(Nccl *nccl, void *buffer, const int64_t *bounds, size_t unit);
Status nccl_exchange(Nccl *nccl, Message send, Message receive);
Status nccl_deal(Nccl *nccl, Deal sent, Deal received, size_t unit);
Status nccl_sum(Nccl *nccl, void *buffer, int64_t count);
