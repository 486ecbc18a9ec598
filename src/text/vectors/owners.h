// Which rank owns which word. Words are dealt in turn, and as they are ordered by count, every rank gets
// about as many pairs as the others. Rows and columns are numbered by owner, so a rank's rows lie together.
#pragma once

#include "comm/comm.h"

typedef struct {
  Comm *comm;
  int32_t words;
  int32_t first, count;  // This rank's rows.
  int64_t *bounds;       // As in comm/partition.h.
  int32_t *rows;         // By word.
} Owners;

Status owners_make(Comm *comm, Arena *arena, int32_t words, Owners *owners);

// The word of this rank's `index`-th row.
static inline int32_t owned_word(const Owners *owners, int64_t index) {
  return (int32_t)(index * owners->comm->size + owners->comm->rank);
}

// How many of a rank's words come before `word`.
static inline int32_t owned_before(const Owners *owners, int rank, int64_t word) {
  return (int32_t)((word + owners->comm->size - 1 - rank) / owners->comm->size);
}

// Files hold rows in the words' order, and a rank reads or writes those from its `ordered_start` to the
// next's.
static inline int32_t ordered_start(const Owners *owners, int rank) {
  return (int32_t)share_start(owners->words, owners->comm->size, rank);
}

// A rank's part of a matrix in both orders, on the host. Only `owned` is padded.
typedef struct {
  float *owned, *ordered;
  int width, stride;
} TwoOrders;

// Both are collective, and fill one order from the other.
Status owners_to_ordered(const Owners *owners, const TwoOrders *matrix);
Status owners_from_ordered(const Owners *owners, const TwoOrders *matrix);
