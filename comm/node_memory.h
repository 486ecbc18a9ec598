// Memory that the ranks of a node have in common, for a large table that all of them read.
#pragma once

#include "comm/comm.h"

typedef struct {
  void *bytes;
  size_t count;
} NodeMemory;

// Collective. Leaves `bytes` NULL unless the node has several ranks, all ask for the same size above 0, and
// the system lets them share. What one has written shows to the others after the next collective.
Status node_memory_open(Comm *comm, size_t count, NodeMemory *memory);
// Not collective, unlike the freeing of an MPI window, so that a rank may fail alone.
void node_memory_close(NodeMemory *memory);
