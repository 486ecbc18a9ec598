#include "text/vectors/owners.h"

#include <string.h>

Status owners_make(Comm *comm, Arena *arena, int32_t words, Owners *owners) {
  *owners = (Owners){comm, words, .bounds = NEW(arena, int64_t, comm->size + 1), NEW(arena, int32_t, words)};
  TRY(arena_status(arena));
  for (int rank = 0; rank < comm->size; rank++)
    owners->bounds[rank + 1] = owners->bounds[rank] + owned_before(owners, rank, words);
  for (int32_t word = 0; word < words; word++)
    owners->rows[word] = (int32_t)owners->bounds[word % comm->size] + word / comm->size;
  owners->first = (int32_t)owners->bounds[comm->rank];
  owners->count = owned_before(owners, comm->rank, words);
  return NULL;
}

// Between the ordered rows and `by_owner`, which has each rank's rows of them.
static void interleave(const Owners *owners, const TwoOrders *matrix, const Message *by_owner,
                       bool to_ordered) {
  const Comm *comm = owners->comm;
  int32_t first = ordered_start(owners, comm->rank), end = ordered_start(owners, comm->rank + 1);
#pragma omp parallel for
  for (int32_t word = first; word < end; word++) {
    int owner = word % comm->size;
    int64_t index = word / comm->size - owned_before(owners, owner, first);
    float *padded = (float *)by_owner[owner].bytes + index * matrix->stride;
    float *plain = matrix->ordered + (int64_t)(word - first) * matrix->width;
    memcpy(to_ordered ? plain : padded, to_ordered ? padded : plain, matrix->width * sizeof(float));
  }
}

static Status reorder(const Owners *owners, const TwoOrders *matrix, bool to_ordered) {
  SCOPED Arena scratch = {0};
  Comm *comm = owners->comm;
  Message *mine = NEW(&scratch, Message, comm->size), *theirs = NEW(&scratch, Message, comm->size);
  TRY(arena_status(&scratch));
  int64_t row_bytes = matrix->stride * (int64_t)sizeof(float);
  for (int rank = 0; rank < comm->size; rank++) {
    int64_t first = owned_before(owners, comm->rank, ordered_start(owners, rank));
    int64_t end = owned_before(owners, comm->rank, ordered_start(owners, rank + 1));
    mine[rank] = (Message){rank, matrix->owned + first * matrix->stride, (end - first) * row_bytes};
    int64_t bytes = row_bytes * (owned_before(owners, rank, ordered_start(owners, comm->rank + 1)) -
                                 owned_before(owners, rank, ordered_start(owners, comm->rank)));
    // A rank's own rows need not travel.
    if (rank == comm->rank) mine[rank].count = 0;
    theirs[rank] = rank == comm->rank ? mine[rank] : (Message){rank, NEW(&scratch, char, bytes), bytes};
  }
  TRY(arena_status(&scratch));
  if (to_ordered) TRY(comm_exchange(comm, mine, comm->size, theirs, comm->size));
  interleave(owners, matrix, theirs, to_ordered);
  return to_ordered ? NULL : comm_exchange(comm, theirs, comm->size, mine, comm->size);
}

Status owners_to_ordered(const Owners *owners, const TwoOrders *matrix) {
  return reorder(owners, matrix, true);
}

Status owners_from_ordered(const Owners *owners, const TwoOrders *matrix) {
  return reorder(owners, matrix, false);
}
