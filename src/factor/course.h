// The course of a training run so far, and its checkpoints. All is collective.
#pragma once

#include "factor/solvers/solver.h"
#include "io/checkpoint/checkpoint.h"

// Where a run stands in a longer job.
typedef struct {
  Checkpoint *checkpoint;
  bool resumes;        // The checkpoint was saved during this run.
  const cJSON *notes;  // The job's own, to save as "job". May be NULL.
} Resumption;

typedef struct {
  Run *run;
  const Solver *solver;
  const Resumption *resumption;
  cJSON *history;  // An entry for each iteration.
  int iterations;
  // The iteration whose model is kept: the last, or with patience the best on the held-out ratings.
  int best_iteration;
  double best_error;
  Model best;  // Only with patience.
} Course;

// A solver starts from the model, so that is recalled before the solver starts, and the rest after.
Status course_recall_model(const Course *course);
Status course_recall(Course *course);

// Between two iterations.
Status course_step(Course *course);
