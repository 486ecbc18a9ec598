// Recovered coefficients in the user's scale, a batch at a time, and their files.
#pragma once

#include <cjson/cJSON.h>

#include "io/hdf5/store.h"
#include "io/output.h"
#include "io/table.h"

// Signals `first` to `first + count`, as a matrix compressed by rows.
typedef struct {
  int64_t first, count;
  int64_t *offsets;  // count + 1, from 0.
  int32_t *atoms;    // Rising within a signal.
  double *values;    // `parts` for each of those.
  double *residuals;
  int32_t *iterations;
  int8_t *converged;
} Codes;

// Collective: rank 0 gets rank `rank`'s codes.
Status codes_pass(Comm *comm, Arena *arena, int rank, int parts, Codes *codes);

typedef enum { CODES_TABLE, CODES_NPY, CODES_HDF5 } CodesFormat;

// For rank 0 alone.
typedef struct {
  int64_t signals;  // Negative if not known.
  int32_t atoms;
  int parts;
  Precision precision;

  CodesFormat format;
  Comm alone;
  Table table;
  Writer writer;
  Store store;
  int64_t written, entries;
} CodesFile;

// Whether the name is that of a table or of HDF5.
bool names_sparse_codes(const char *path);

// The file's first four members have to be set. The output's name gives the format.
Status codes_file_open(CodesFile *file, const Output *output);
Status codes_file_append(CodesFile *file, const Codes *codes);
// Always follows codes_file_open, with the outcome so far. `notes` go into HDF5.
Status codes_file_close(CodesFile *file, const cJSON *notes, Status status);
