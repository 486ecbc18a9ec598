#include "comm/route.h"

#include "core/search.h"

static Status list_needs(Arena *memory, const Comm *comm, const uint8_t *is_needed, Route *route,
                         int32_t **rows) {
  const int64_t *bounds = route->bounds;
  int64_t *starts = route->received.starts, count = 0;
  for (int64_t row = 0; row < bounds[comm->size]; row++) count += is_needed[row];
  *rows = NEW(memory, int32_t, count);
  TRY(arena_status(memory));
  count = 0;
  for (int rank = 0; rank < comm->size; starts[++rank] = count)
    for (int64_t row = bounds[rank]; rank != comm->rank && row < bounds[rank + 1]; row++)
      if (is_needed[row]) (*rows)[count++] = (int32_t)row;
  return NULL;
}

// Each rank tells the owners how many rows it needs, and then which.
static Status hear_needs(Arena *memory, Comm *comm, int32_t *needed, Route *route, int32_t **asked) {
  SCOPED Arena scratch = {0};
  int64_t *counts = NEW(&scratch, int64_t, comm->size), *one_each = NEW(&scratch, int64_t, comm->size + 1);
  int64_t *starts = route->sent.starts;
  TRY(arena_status(&scratch));
  for (int rank = 0; rank < comm->size; rank++) {
    counts[rank] = route->received.starts[rank + 1] - route->received.starts[rank];
    one_each[rank + 1] = rank + 1;
  }
  TRY(comm_deal(comm, (Deal){counts, one_each}, (Deal){starts + 1, one_each}, sizeof *counts));
  for (int rank = 0; rank < comm->size; rank++) starts[rank + 1] += starts[rank];
  *asked = NEW(memory, int32_t, starts[comm->size]);
  TRY(arena_status(memory));
  return comm_deal(comm, (Deal){needed, route->received.starts}, (Deal){*asked, starts}, sizeof *needed);
}

Status route_plan(Link *link, Arena *memory, Arena *device_memory, const int64_t *bounds,
                  const uint8_t *is_needed, size_t row_bytes, Route *route) {
  Comm *comm = link->comm;
  int32_t *needed = NULL, *asked = NULL;
  *route = (Route){link, bounds, .is_whole = comm->size == 1};
  if (route->is_whole) return NULL;
  route->sent.starts = NEW(memory, int64_t, comm->size + 1);
  route->received.starts = NEW(memory, int64_t, comm->size + 1);
  TRY(list_needs(memory, comm, is_needed, route, &needed));
  int64_t received = route->received.starts[comm->size], all = received;
  TRY(comm_reduce_integers(comm, &all, 1, COMM_SUM));
  route->is_whole = 2 * all > bounds[comm->size] * (comm->size - 1);
  if (route->is_whole) {
    arena_release(memory, needed);
    return NULL;
  }
  TRY(hear_needs(memory, comm, needed, route, &asked));
  route->sent.rows = device_view(device_memory, asked, route->sent.starts[comm->size], sizeof *asked);
  route->received.rows = device_view(device_memory, needed, received, sizeof *needed);
  route->sent.packed = arena_allocate(device_memory, route->sent.starts[comm->size], row_bytes);
  route->received.packed = arena_allocate(device_memory, received, row_bytes);
  return arena_status(device_memory);
}

Status route_share(const Route *route, void *buffer, size_t row_bytes) {
  Link *link = route->link;
  if (route->is_whole) return link_share(link, buffer, route->bounds, row_bytes);
  int ranks = link->comm->size, words = (int)(row_bytes / sizeof(int32_t));
  const CoreKernels *kernels = core_kernels(link->device);
  kernels->pack(link->device, &(Packing){buffer, route->sent.packed, route->sent.rows,
                                         route->sent.starts[ranks], words, false});
  TRY(link_deal(link, (Deal){route->sent.packed, route->sent.starts},
                (Deal){route->received.packed, route->received.starts}, row_bytes));
  kernels->pack(link->device, &(Packing){buffer, route->received.packed, route->received.rows,
                                         route->received.starts[ranks], words, true});
  return NULL;
}
