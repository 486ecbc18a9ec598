// What the `factor` commands share.
#pragma once

#include "cli/command.h"
#include "factor/model_file.h"

typedef struct {
  Arguments common;
  Settings settings;
  const char *test, *test_pairs, *init;
  double holdout;
  int split, folds, side;
  Numbers factor_grid, lambda_grid;
  Texts named;
  const char *ratings, *items, *exclude, *names;
  bool include_seen;
} FactorArguments;

#define FACTOR(member) offsetof(FactorArguments, member)

static inline FactorArguments *factor_arguments(const Call *call) {
  return (FactorArguments *)call->arguments;
}

// All that shapes training, but for the factors and lambda, which `tune` takes as lists.
extern const Option SOLVER_OPTIONS[];
// For the lists of `recommend` and `similar`.
extern const Option LIST_OPTIONS[];

// For `train` and `tune`, whose inputs may be folders.
Status factor_open_checkpoint(Call *call);

// Lets training take OpenCL if that covers the solver, and otherwise refuses --device opencl.
Status factor_allow_opencl(Job *job, const Settings *settings);

// Ratings or counts, as the design wants them.
Status factor_read_ratings(Call *call, const Design *design, const char *path, TimeNeed times,
                           Dataset *ratings);

// Chooses the device, and puts the file's model on it.
Status factor_load_model(Call *call, const ModelFile *file, bool with_pairs, double core_seconds,
                         Model *model);

// Serves LIST_OPTIONS for the named users or items. With none named, it serves `otherwise`.
Status factor_write_lists(Call *call, const Model *model, Side side, const Names *otherwise);
