// Recovered coefficients in the user's scale, a batch at a time.
#pragma once

#include "comm/comm.h"

// Signals `first` to `first + count`, as a matrix compressed by rows.
typedef struct {
  int64_t first, count;
  int64_t *offsets;  // count + 1, from 0.
  int32_t *atoms;    // Rising within a signal.
  double *values;    // `parts` for each of those.
  double *residuals;
  int32_t *iterations;
  int8_t *converged;
  Span packed;  // Holds all of it, and starts with its own length as an int64_t.
} Codes;

// For the signals that `codes` names, which have so many atoms in all.
Status codes_allocate(Arena *arena, int64_t entries, int parts, Codes *codes);
// They point into `packed`.
Codes codes_unpack(const char *packed);

// Collective: rank 0 gets rank `rank`'s codes.
Status codes_pass(Comm *comm, Arena *arena, int rank, Codes *codes);
