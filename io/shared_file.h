// A draft that all ranks write, each at places of its own, while they go on with their work.
#pragma once

#include "core/worker.h"
#include "io/output.h"

typedef struct {
  int64_t offset;
  Span bytes;
} Placed;

// Starts as all zeros, and must not move.
typedef struct {
  const Comm *comm;
  const Output *output;
  int descriptor;
  Worker writer;
  Placed *pieces;
  int64_t count, room;
  Arena memory;
} SharedFile;

// The draft has to exist. Nothing here is collective.
Status shared_file_open(SharedFile *file, const Comm *comm, const Output *output);
// Writes the pieces at once, or copies of them behind the caller. A failure may show in a later call.
Status shared_file_write(SharedFile *file, const Placed *pieces, int64_t count, bool behind);
// Waits until what this rank has written is on the disk.
Status shared_file_sync(SharedFile *file);
// Harmless if the file was never opened.
void shared_file_close(SharedFile *file);
