// AnnData whose rows come from all ranks, a few at a time, and which a later run can continue.
//
// Rank 0 alone uses HDF5. It has the library set chunks aside, and every rank writes its numbers straight
// into those. Numbers never change once they are written, and all else in the file is small. So a checkpoint
// holds a copy of all else, and a checksum of the numbers.
#pragma once

#include "io/checkpoint/checkpoint.h"
#include "io/shared_file.h"

// X's three arrays come first. Any others have an element for each row.
enum { SPREAD_OFFSETS, SPREAD_INDICES, SPREAD_VALUES, SPREAD_LIMIT = 8 };

typedef struct {
  int64_t bytes, chunk_bytes, unit;
  int64_t sealed_chunks;  // Whole ones that `digest` covers.
} SpreadArray;

// Starts as all zeros, and must not move.
typedef struct {
  Comm *comm;
  Comm alone;
  Store store;  // For rank 0, which may add to it at any time.
  SharedFile file;
  const char *const *names;
  int count;
  struct {
    SpreadArray arrays[SPREAD_LIMIT];
    uint64_t digest;
  } state;
  int64_t *addresses[SPREAD_LIMIT];  // Of each array's chunks.
  Arena memory;
} Spread;

typedef struct {
  const char *kind;
  const char *const *names;
  int count;
  // On rank 0, in a new file: makes those arrays, empty, with chunks that are allocated early and not filled.
  void (*lay_out)(Store *store, const void *context);
  const void *context;
} SpreadPlan;

// The elements in a chunk of an array that may get about so many.
int64_t spread_chunk(int64_t expected);

// All that follows is collective. Continues the file if `checkpoint`, which may be NULL, has saved it.
Status spread_open(Spread *spread, Comm *comm, Output *output, Checkpoint *checkpoint,
                   const SpreadPlan *plan);

// Appends rank 0's rows, then rank 1's, and so on. `offsets` start from 0, and `arrays` has the elements, as
// they are stored, from SPREAD_INDICES on.
Status spread_append(Spread *spread, int64_t rows, const int64_t *offsets, const void *const *arrays);

// The part of a CheckpointSaver.
Status spread_save(Spread *spread, Store *store, Arena *arena);

// Always follows spread_open, with the outcome so far.
Status spread_close(Spread *spread, Status status);
