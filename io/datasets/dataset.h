// A sparse matrix with named rows and columns, shared among the ranks by rows. All is collective.
// The matrix is shelved if it was read with a depot and outgrew its room, and so is what is made of it.
#pragma once

#include "comm/report.h"
#include "io/datasets/triples.h"
#include "io/output.h"

// Every rank has all of it.
typedef struct {
  Names row_names, column_names;
  int64_t *bounds;  // As in comm/partition.h.
} Labels;

typedef struct {
  Labels labels;
  Sparse matrix;
  int64_t count, repeats;  // Over all ranks: the distinct pairs, and the entries that repeated one.
} Dataset;

// Counts add up when a pair repeats, and a count of 0 is left out; of other values the last is kept.
// `earlier`, unless NULL, receives what the last replaced, whatever the values are, if there are repeats.
Status dataset_read(Comm *comm, Arena *arena, const char *path, const TripleOptions *options,
                    Dataset *dataset, Sparse *earlier);

// What becomes of a pair with a name that the new labels lack. Kept, the name gets a number past the
// known ones, as in names_match, and such rows go to the last rank.
typedef enum { UNKNOWNS_NONE, UNKNOWNS_KEPT, UNKNOWNS_DROPPED } Unknowns;

// Copies a matrix from labels `from` to labels `to`, moving its rows to their new owners. Leaves out times.
Status dataset_align(Comm *comm, Arena *arena, const Sparse *matrix, const Labels *from, const Labels *to,
                     Unknowns unknowns, Sparse *aligned);

// `counts` has the entries of each column on all ranks, and `bounds` shares the columns out. Leaves out
// times. The result may point into a matrix in memory.
Status dataset_transpose(Comm *comm, Arena *arena, const Sparse *matrix, const int64_t *counts,
                         const int64_t *bounds, Sparse *transposed);

// Of a matrix's values on all ranks. There has to be one.
typedef struct {
  double mean, deviation, lowest, highest;
} Summary;

Status dataset_summarize(Comm *comm, const Sparse *matrix, Summary *summary);

// Adds the counts to a report.
void dataset_record(const Dataset *dataset, cJSON *object);

Status dataset_write_hdf5(Comm *comm, const Output *output, const Dataset *dataset, const Sparse *earlier);
// TSV, CSV or Matrix Market, by the output's extension. Not for a shelved matrix.
Status dataset_write_text(Comm *comm, const Output *output, const Dataset *dataset);
