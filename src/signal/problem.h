// The input of a recovery: measurements, with a dictionary or the demodulator that took them.
#pragma once

#include "io/recordings/recording.h"
#include "signal/demodulator.h"

typedef struct {
  Array measurements;  // Or else,
  Recording stream;    // with a frame's measurements as one sample.
  int64_t signals;     // Negative for a stream.
  Array atoms;         // One in each row. Or else,
  Demodulator demodulator;
  Dictionary shape;
  Form form;        // Of the recording. With a dictionary, one channel in the measurements' precision.
  Precision given;  // The lowest among the inputs.
  Arena memory;
} Problem;

Status problem_with_dictionary(Problem *problem, const char *measurements,
                               const ArrayOptions *measurement_options, const char *dictionary,
                               const ArrayOptions *dictionary_options);
Status problem_from_sampled(Problem *problem, const char *path, Basis basis);
// The demodulator's chips are drawn from `seed`.
Status problem_from_stream(Problem *problem, const char *path, Demodulator demodulator, int channels,
                           uint64_t seed);
void problem_close(Problem *problem);
#define SCOPED_PROBLEM __attribute__((cleanup(problem_close)))
