// What becomes of recovered signals: they are written, compared with a reference, and summed up. Each rank
// does that for its own, except that rank 0 alone restores a recording. All of it is collective.
#pragma once

#include "signal/codes_file.h"
#include "signal/restorer.h"

// Doubles, so that the ranks can add them up at once.
typedef struct {
  double atoms, iterations, unconverged, exact_supports;
  Energies energies;
  double max_residual;
} Figures;

// Must not move.
typedef struct {
  Job *job;
  const Problem *problem;
  int64_t piece_bytes;
  bool writes_codes, restores, has_reference;
  CodesFile codes;
  Restorer restorer;
  Array planted;  // A reference is a recording for sampled signals, and coefficients for others.
  int64_t signals, earlier_signals;  // That all ranks have done: so far, and before this run.
  Figures figures;                   // This rank's.
} Results;

typedef struct {
  Output *output;         // May be NULL,
  const char *reference;  // as may this.
  ArrayOptions reference_options;
  int64_t memory_limit;
} ResultsOptions;

// The checkpoint may be off. Takes up what it has saved.
Status signal_results_open(Results *results, Checkpoint *checkpoint, const Problem *problem,
                           const ResultsOptions *options);
// Takes the next `signals`, which are whole frames: rank 0 has the first, rank 1 those after them, and so on.
Status signal_results_take(Results *results, int64_t signals, const Codes *codes);
// A CheckpointSaver for Results.
Status signal_results_save(void *context, Store *store, Arena *arena, cJSON *notes);
// After the last signals.
Status signal_results_finish(Results *results, Checkpoint *checkpoint);
// Always follows signal_results_open, with the outcome so far. Adds the figures to the report.
Status signal_results_close(Results *results, Status status);
