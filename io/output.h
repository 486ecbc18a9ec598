// A file that appears whole or not at all: it is written beside its target, synced and renamed.
#pragma once

#include <limits.h>

#include "comm/comm.h"

typedef struct {
  const char *path;  // As the user gave it; NULL for standard output.
  char target[PATH_MAX], draft[PATH_MAX];
  bool is_direct;  // Standard output, a pipe or a device: there is no draft.
  bool is_kept;    // The draft outlasts a failure, and the next run appends to it.
} Output;

// In any letter case. False for NULL.
bool has_extension(const char *path, const char *extension);
bool names_hdf5(const char *path);

// Collective, before the work: refuses a path that cannot be written. NULL and "-" are standard output.
Status output_prepare(Output *output, Comm *comm, const char *path);

// The rest is for rank 0. Puts the finished draft in the target's place, or removes it after a failure.
Status output_conclude(const Output *output, Status status);

// Writes an output from start to end.
typedef struct {
  const Output *output;
  int descriptor;
  bool continues;  // What an earlier run began.
} Writer;

Status writer_open(Writer *writer, const Output *output);
Status writer_append(const Writer *writer, Span bytes);
// Concludes the output. Harmless if the writer was never opened.
Status writer_close(Writer *writer, Status status);

// All three, for a file of two parts.
Status output_write(const Output *output, Span head, Span body);

// Collective: appends the bytes that rank `rank` gives.
Status writer_append_from(const Writer *writer, Comm *comm, int rank, Span bytes);

// Starts what has been written on its way to the disk, so that the final sync has little left to do.
void start_writeback(int descriptor);

// Of a file or a folder. Sets errno if it fails.
bool sync_path(const char *path);
