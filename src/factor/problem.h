// Training ratings, laid out on the ranks' devices for a solver.
#pragma once

#include "comm/partition.h"
#include "factor/blocks.h"
#include "factor/model.h"

// One side's share of the ratings: by rows for the users, by columns for the items.
typedef struct {
  int64_t *bounds;
  int64_t *counts;       // The ratings of each user or item, on all ranks.
  int64_t active;        // How many have any.
  Sparse host;           // The stochastic solvers have none for the items.
  Blocks placed;         // CCD++ has its own layout, and only the items' offsets here.
  const float *weights;  // On the device: what multiplies each row's penalty.
} Share;

// Held-out ratings in a problem's numbers. Without any, the count is 0.
typedef struct {
  int64_t count;
  Sparse host;
  Conveyor conveyor;
  Blocks placed;
} TestSet;

typedef struct {
  Job *job;
  Depot *depot;
  Conveyor conveyor;  // It has the depot if the ratings outgrow the host's room or the device's.
  Arena memory, device_memory;
  Arena column_memory;  // Apart, so that sorting the columns does not use up the rows.
  Labels labels;
  Share shares[SIDES];
  int64_t count;
  Summary values;
  TestSet test;
} Problem;

// Collective. The problem has the users and items that have ratings, and those of `earlier` unless that is
// NULL. It may go on pointing into `ratings`, whose arrays it releases from `arena` if it does not.
// For implicit feedback it changes the values. The settings have the most factors that will be trained.
Status problem_create(Problem *problem, Job *job, Depot *depot, const Settings *settings, Arena *arena,
                      Dataset *ratings, const Labels *earlier);
void problem_free(Problem *problem);
#define SCOPED_PROBLEM __attribute__((cleanup(problem_free)))

// Collective.
Status problem_add_test(Problem *problem, const Dataset *ratings);

// A model for the problem, without vectors yet. Chooses lambda if the design has none.
Model problem_model(const Problem *problem, const Design *design);

// For job_need.
int64_t training_bytes(const Settings *settings, const Labels *labels);
