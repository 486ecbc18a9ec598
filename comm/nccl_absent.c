// Stands in for nccl_link.c where the build found no NCCL.
#include "comm/nccl_link.h"

static Status absent(void) { return REFUSE("this build has no NCCL"); }

Status nccl_load(Nccl **nccl) { return absent(); }
int nccl_version(const Nccl *nccl) { return 0; }
Status nccl_connect(Nccl *nccl, Comm *comm, Device *device) { return absent(); }
void nccl_close(Nccl **nccl, bool failed) {}
Status nccl_share(Nccl *nccl, void *buffer, const int64_t *bounds, size_t unit) { return absent(); }
Status nccl_exchange(Nccl *nccl, Message send, Message receive) { return absent(); }
Status nccl_sum(Nccl *nccl, void *buffer, int64_t count) { return absent(); }
Status nccl_deal(Nccl *nccl, Deal sent, Deal received, size_t unit) { return absent(); }
