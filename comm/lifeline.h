// A TCP connection between two neighbouring ranks, which carries next to nothing. The kernel closes it when
// either dies, and notices when a node stops answering; MPI and NCCL would wait for ever.
#pragma once

#include "core/basics.h"

enum { HOST_NAME_BYTES = 256, NO_LIFELINE = -1 };

typedef struct {
  char host[HOST_NAME_BYTES];
  uint16_t port;
  uint64_t password;
} Mooring;

// Each returns a descriptor or NO_LIFELINE. A firewall may forbid them, and then only the launcher watches.
// Fills in the port and the password. Only this host can connect if `is_local`.
int lifeline_listen(bool is_local, Mooring *mooring);
int lifeline_connect(bool is_local, const Mooring *mooring);
int lifeline_accept(int listener, const Mooring *mooring);
