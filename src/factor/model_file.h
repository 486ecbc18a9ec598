// A model in HDF5. See docs/files.md.
#pragma once

#include "factor/model.h"
#include "io/hdf5/source.h"

// Collective. Each rank writes the factors of its own users and items. `notes` are the options to keep with
// the model.
Status model_write(Job *job, const Output *output, const Model *model, const int64_t *item_bounds,
                   const cJSON *notes);

// An open model, of which only the design, the scale and the labels have been read.
typedef struct {
  Source source;
  Model model;
  Arena memory;
} ModelFile;

Status model_file_open(ModelFile *file, const Comm *comm, const char *path);
// The same without the users, who may be far more: the model then has none.
Status model_file_open_items(ModelFile *file, const char *path);
void model_file_close(ModelFile *file);
#define SCOPED_MODEL_FILE __attribute__((cleanup(model_file_close)))

// All of one side's factors and biases, on the user's scale.
Status model_file_vectors(const ModelFile *file, Arena *arena, Side side, Precision precision,
                          HostVectors *vectors);

// Overwrites one side's vectors in `model` with the file's. The model may have further names, and has to
// have all of the file's.
Status model_file_load(const ModelFile *file, Device *device, Side side, Model *model);

// Collective. Adds the file's trained and withheld pairs to those of `model`, whose labels are as above.
// With a depot they may be shelved.
Status model_file_add_pairs(const ModelFile *file, Comm *comm, Arena *arena, Depot *depot, Model *model);
