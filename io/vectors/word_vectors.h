// Files of word vectors: AnnData, word2vec's text and binary formats, and GloVe's text.
#pragma once

#include <cjson/cJSON.h>

#include "core/names.h"
#include "io/lines/plain.h"
#include "io/output.h"

#define VECTORS_KIND "vectors"
#define VECTORS_ARRAY "obsm/vectors"

// Every rank has all the words, and a range of the vectors: rank 0 the first, and so on.
typedef struct {
  Names words;
  int64_t *counts;  // Of the words in their corpus, or NULL.
  int width;
  int32_t first, count;
  float *values;
} WordVectors;

// Reads all of a file on this rank alone; its content gives the format. Of a word that repeats only the first
// vector is kept, and `repeats` counts the others. HDF5's notes are added to `notes`.
Status word_vectors_read(Arena *arena, const char *path, Encoding encoding, WordVectors *vectors,
                         int64_t *repeats, cJSON *notes);

// By the kind of an HDF5 file, which is empty for any other, or by the name of one of word2vec's.
bool holds_word_vectors(const char *path, const char *kind);

// Refuses an output whose name is that of no format for vectors.
Status word_vectors_check(const Output *output);

// Collective. The output's name gives the format, and HDF5 keeps `notes`.
Status word_vectors_write(Comm *comm, const Output *output, const WordVectors *vectors, const cJSON *notes);
