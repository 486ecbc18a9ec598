// What the signal commands share.
#pragma once

#include "cli/command.h"
#include "signal/solver.h"

typedef struct {
  Arguments common;
  Settings settings;
  int basis;
  // Of the demodulator, and of raw samples.
  int frame, rate, channels;
  bool is_complex;
  double sample_rate;
  // Of `recover`.
  const char *dictionary, *reference, *dataset, *dictionary_dataset;
  // Of `phase`.
  const char *atoms, *measurements, *sparsities;
  int matrix, trials;
  double noise;
} SignalArguments;

#define SIGNAL(member) offsetof(SignalArguments, member)

extern const Option PURSUIT_OPTIONS[], DEMODULATOR_OPTIONS[];

static inline SignalArguments *signal_arguments(const Call *call) {
  return (SignalArguments *)call->arguments;
}

// The demodulator that --frame, --rate, --basis and --complex describe, without its chips.
Status signal_demodulator(const Call *call, Demodulator *demodulator);
// Refuses the options for raw samples unless the input is that.
Status signal_check_raw_options(const Call *call, bool is_raw_input);
// Refuses a report on standard output when the data go there.
Status signal_check_report(const Call *call);
