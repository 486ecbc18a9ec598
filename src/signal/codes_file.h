// Writes recovered coefficients, in the format that the output's name gives. All of it is collective.
#pragma once

#include "io/hdf5/spread.h"
#include "io/table.h"
#include "signal/codes.h"

typedef enum { CODES_TABLE, CODES_NPY, CODES_HDF5 } CodesFormat;

// Must not move.
typedef struct {
  Comm *comm;
  int64_t signals;  // Negative if not known.
  int32_t atoms;
  int parts;
  Precision precision;

  CodesFormat format;
  Table table;
  Writer writer;
  SharedFile shared;
  Spread spread;
} CodesFile;

// Whether the name is that of a table or of HDF5.
bool names_sparse_codes(const char *path);

// The file's first five members have to be set. Continues what the checkpoint has saved.
Status codes_file_open(CodesFile *file, Output *output, Checkpoint *checkpoint);
// Rank 0 has the next signals, rank 1 those after them, and so on.
Status codes_file_append(CodesFile *file, const Codes *codes);
// The part of a CheckpointSaver.
Status codes_file_save(CodesFile *file, Store *store, Arena *arena);
// Always follows codes_file_open, with the outcome so far. `notes` go into HDF5.
Status codes_file_close(CodesFile *file, int64_t signals, const cJSON *notes, Status status);
