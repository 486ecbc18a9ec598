// Collectives on device buffers: through NCCL between CUDA devices, otherwise through MPI.
// Parts of a buffer are counted in elements of `unit` bytes, and `bounds` is as in comm/partition.h.
#pragma once

#include "comm/comm.h"
#include "core/device.h"

typedef enum { COLLECTIVES_AUTO, COLLECTIVES_NCCL, COLLECTIVES_MPI } Collectives;

typedef struct {
  Comm *comm;
  Device *device;
  struct Nccl *nccl;  // NULL when MPI carries the buffers.
  Arena memory;
  char *stage;  // A GPU's buffer on its way through MPI.
  int64_t stage_bytes;
} Link;

Status link_open(Link *link, Comm *comm, Device *device, Collectives wanted);
void link_close(Link *link);
const char *link_name(const Link *link);

// Every rank receives every other rank's part.
Status link_share(Link *link, void *buffer, const int64_t *bounds, size_t unit);

// Sends part `part` to the rank before this one, and receives the next part from the rank after it.
Status link_rotate(Link *link, void *buffer, const int64_t *bounds, size_t unit, int part);

// As comm_deal.
Status link_deal(Link *link, Deal sent, Deal received, size_t unit);

// Adds up a buffer of doubles over the ranks.
Status link_sum(Link *link, void *buffer, int64_t count);
