// A recommender on a device. Every rank has all the names, room for all the factors, and its own rows of the
// pairs.
#pragma once

#include "comm/job.h"
#include "core/placement.h"
#include "factor/kernels.h"
#include "factor/settings.h"
#include "io/datasets/dataset.h"

typedef enum { USERS, ITEMS, SIDES } Side;

// The ratings that a model was trained on, on the user's scale.
typedef struct {
  double mean, unit, lowest, highest;
} Scale;

typedef struct {
  Design design;
  Scale scale;
  Labels labels;
  Vectors vectors[SIDES];  // In the units of model_objective.
  double *sums;            // On the device: room for what a kernel adds up.
  Sparse trained;          // The pairs that it was trained on,
  Sparse withheld;         // and those that were held out. Their values are not used.
} Model;

static inline const Names *side_names(const Labels *labels, Side side) {
  return side == USERS ? &labels->row_names : &labels->column_names;
}

const FactorKernels *factor_kernels(const Device *device, Precision precision);

Objective model_objective(const Model *model);

// The model as seen from the side whose rows `ratings` has.
View model_view(const Model *model, Side side, const Matrix *ratings);

// What so many copies of the factors take on a device, with all else that goes with a row.
int64_t model_bytes(const Design *design, const Labels *labels, int copies);

// Zero factors for the model's labels, in a device's arena.
Status model_allocate(Arena *arena, Model *model);

// Turns counts of plays or clicks into the confidences, less 1, that the kernels take.
void model_weigh(const Design *design, Sparse *counts);
