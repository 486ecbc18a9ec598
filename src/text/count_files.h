// Writes vocabularies and co-occurrence counts, in the format that the output's name gives.
#pragma once

#include "io/hdf5/anndata_write.h"
#include "io/table.h"
#include "text/cooccur.h"

#define VOCABULARY_KIND "vocabulary"
#define COOCCURRENCE_KIND "cooccurrence"

bool names_hdf5(const char *path);

// Collective, as is all below. HDF5 keeps `notes`.
Status vocabulary_write(Comm *comm, const Output *output, const Vocabulary *vocabulary, const cJSON *notes);

// GloVe numbers words from 1.
typedef struct {
  int32_t word, context;
  double weight;
} GloveRecord;

typedef enum { PAIRS_TABLE, PAIRS_HDF5, PAIRS_GLOVE } PairFormat;

// The file is begun with its first rows, so that nothing lies about while they are counted.
typedef struct {
  Comm *comm;
  const Output *output;
  const Vocabulary *vocabulary;
  const cJSON *notes;
  PairFormat format;
  bool is_begun;
  Table table;
  Store store;
  GrowingSparse matrix;
  Writer writer;
} PairFile;

PairFile pair_file_make(Comm *comm, const Output *output, const Vocabulary *vocabulary, const cJSON *notes);
// A PairSink for a PairFile.
Status pair_file_append(void *context, const PairRows *rows);
// Always follows pair_file_make, with the outcome so far.
Status pair_file_close(PairFile *file, Status status);
