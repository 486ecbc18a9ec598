// Recovery trials on planted signals, each with a matrix of its own.
#pragma once

#include "io/checkpoint/checkpoint.h"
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
  int64_t trials, successes, iterations;  // So far.
  double seconds;                         // Of the solves alone.
} Point;

// Collective. Chooses the device, and runs the trials that the checkpoint does not have, if it is on. The
// ranks share them, and they are the same however many ranks there are.
Status phase_measure(Checkpoint *checkpoint, const Experiment *experiment, Point *points, int count);
