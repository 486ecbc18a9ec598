// Writes vocabularies and co-occurrence counts, in the format that the output's name gives.
#pragma once

#include "io/hdf5/anndata_write.h"
#include "io/hdf5/spread.h"
#include "io/table.h"
#include "text/cooccur.h"

#define VOCABULARY_KIND "vocabulary"
#define COOCCURRENCE_KIND "cooccurrence"

// Collective, as is all below. HDF5 keeps `notes`.
Status vocabulary_write(Comm *comm, const Output *output, const Vocabulary *vocabulary, const cJSON *notes);

// GloVe numbers words from 1.
typedef struct {
  int32_t word, context;
  double weight;
} GloveRecord;

typedef enum { PAIRS_TABLE, PAIRS_HDF5, PAIRS_GLOVE } PairFormat;

// The file is begun with its first rows, so that nothing lies about while they are counted. It must not move.
typedef struct {
  Comm *comm;
  Output *output;
  Checkpoint *checkpoint;
  const Vocabulary *vocabulary;
  const cJSON *notes;
  PairFormat format;
  bool is_begun;
  Table table;
  Spread spread;
  Writer writer;
} PairFile;

// The checkpoint may be off. Continues the file that it has saved.
Status pair_file_open(PairFile *file, Comm *comm, Checkpoint *checkpoint, Output *output,
                      const Vocabulary *vocabulary, const cJSON *notes);
// A PairSink and a CheckpointSaver for a PairFile.
Status pair_file_append(void *context, const PairRows *rows);
Status pair_file_save(void *context, Store *store, Arena *arena, cJSON *notes);
// Always follows pair_file_open, with the outcome so far.
Status pair_file_close(PairFile *file, Status status);
