// Turns coefficients back into a recording, which it writes and compares with the original. For rank 0 alone.
#pragma once

#include "io/checkpoint/checkpoint.h"
#include "signal/codes.h"
#include "signal/problem.h"

// Of a reference, and of the difference from it.
typedef struct {
  double reference, error;
} Energies;

// Must not move.
typedef struct {
  const Problem *problem;
  int64_t piece_bytes;
  Energies *energies;
  Fft fft;
  Recording original;
  bool writes;
  Recorder recorder;
  int64_t samples;
  // No later run can continue an audio file. So with a checkpoint its codes wait in a journal until all are
  // there.
  Output journal;
  Writer waiting;
  Array reader;
  int64_t replayed;
} Restorer;

// The first three members have to be set. Starts at signal `first`. `output` and `original` may be NULL.
Status restorer_open(Restorer *restorer, Checkpoint *checkpoint, int64_t first, Output *output,
                     const char *original);
// Takes the next signals, which are whole frames.
Status restorer_take(Restorer *restorer, const Codes *codes);
// After the last of them: restores a batch of those that wait, and tells whether that was the end.
Status restorer_catch_up(Restorer *restorer, bool *is_done);
// Always follows restorer_open, with the outcome so far.
Status restorer_close(Restorer *restorer, Status status);
