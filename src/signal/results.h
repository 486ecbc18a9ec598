// What rank 0 does with recovered signals: writes them, compares them with a reference, and sums them up.
#pragma once

#include "comm/report.h"
#include "signal/codes.h"
#include "signal/problem.h"

typedef struct {
  const Problem *problem;
  int64_t piece_bytes;
  bool writes_codes, writes_recording;
  CodesFile codes;
  Recorder recorder;
  Fft fft;
  // A reference is a recording for sampled signals, and coefficients for others.
  Recording original;
  Array planted;
  int64_t signals, samples, atoms, iterations, unconverged, exact_supports;
  double max_residual, reference_energy, error_energy;
} Results;

// `output` and `reference` may be NULL.
Status signal_results_open(Results *results, const Problem *problem, const Output *output,
                           const char *reference, const ArrayOptions *options, int64_t memory_limit);
// Takes the next signals, which are whole frames.
Status signal_results_take(Results *results, const Codes *codes);
// Always follows signal_results_open, with the outcome so far. Adds the figures to the report.
Status signal_results_close(Results *results, Report *report, Status status);
