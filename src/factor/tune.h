// Cross-validation over a grid of settings.
#pragma once

#include "factor/model.h"
#include "io/checkpoint/checkpoint.h"

typedef struct {
  int factors;
  double lambda;  // NaN for the default; afterwards, its mean over the folds.
  // Over the folds. The measure is the RMSE, or NDCG for implicit feedback; the spread its standard
  // deviation.
  double mean, spread, seconds;
} Trial;

typedef struct {
  Job *job;
  Checkpoint *checkpoint;
  Depot *depot;
  const Dataset *ratings;
  const Settings *settings;
  int folds;
  Trial *trials;
  int count;
} Tuning;

// Collective. Lays each fold out once for all the trials.
Status tune_trials(const Tuning *tuning);
