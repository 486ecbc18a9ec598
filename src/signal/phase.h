// Recovery trials on planted signals, each with a matrix of its own.
#pragma once

#include "signal/solver.h"

typedef enum { MATRIX_GAUSSIAN, MATRIX_DEMODULATOR } MatrixKind;

typedef struct {
  Settings settings;  // Its sparsity and residual are not used.
  MatrixKind matrix;
  Basis basis;
  double noise_db;  // The ratio of signal to noise, or NaN.
  int64_t trials, memory_limit;
} Experiment;

// One point of a curve.
typedef struct {
  int32_t atoms, measurements, sparsity;
  int64_t successes, iterations;
  double seconds;  // Of the solves alone.
} Point;

// On one core.
double phase_expected_seconds(const Experiment *experiment, const Point *point);

// Collective. The ranks share the trials, which are the same however many ranks there are.
Status phase_measure(Job *job, const Experiment *experiment, Point *point);
