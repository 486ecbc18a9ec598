#include "signal/problem.h"

#include "signal/sampled.h"
#include "signal/solver.h"

// Kernels count rows and their elements in 32 bits.
enum { ATOM_LIMIT = 1 << 28, MEASUREMENT_LIMIT = 1 << 22 };

Status problem_with_dictionary(Problem *problem, const char *measurements,
                               const ArrayOptions *measurement_options, const char *dictionary,
                               const ArrayOptions *dictionary_options) {
  Array *signals = &problem->measurements, *atoms = &problem->atoms;
  TRY(array_open(signals, measurements, measurement_options));
  TRY(array_open(atoms, dictionary, dictionary_options));
  if (signals->dimensions == 1 && atoms->rows > 1) array_turn(signals);
  if (signals->columns != atoms->rows)
    return REFUSE(
        "the shapes disagree: %s has %lld measurements for each signal, and %s is %lld × %lld; they have to "
        "be signals × R and R × atoms",
        signals->path, (long long)signals->columns, atoms->path, (long long)atoms->rows,
        (long long)atoms->columns);
  if (atoms->columns > ATOM_LIMIT || atoms->rows > MEASUREMENT_LIMIT)
    return REFUSE("%s: a dictionary has at most %d rows and %d columns", atoms->path, MEASUREMENT_LIMIT,
                  ATOM_LIMIT);
  array_turn(atoms);
  int parts = (int)larger(signals->element.parts, atoms->element.parts);
  problem->signals = signals->rows;
  problem->shape = dictionary_shape((int32_t)atoms->rows, (int32_t)atoms->columns, parts);
  problem->form = (Form){.channels = 1, .parts = parts, .precision = element_precision(signals->element)};
  problem->given =
      element_precision(atoms->element) == PRECISION_SINGLE ? PRECISION_SINGLE : problem->form.precision;
  return NULL;
}

Status problem_from_sampled(Problem *problem, const char *path, Basis basis) {
  Demodulator *demodulator = &problem->demodulator;
  TRY(array_open(&problem->measurements, path, &(ArrayOptions){.usual_dataset = MEASUREMENTS_DATASET}));
  if (strcmp(problem->measurements.source.kind, SAMPLES_KIND) != 0)
    return REFUSE("%s: `lode signal sample` did not write this file, so it needs --dictionary", path);
  demodulator->basis = basis;
  TRY(sampled_describe(&problem->memory, &problem->measurements, demodulator, &problem->form));
  problem->signals = problem->measurements.rows;
  problem->shape = dictionary_shape(demodulator->frame, demodulator->rate, demodulator->parts);
  problem->shape.demodulator = *demodulator;
  problem->given = problem->form.precision;
  return NULL;
}

Status problem_from_stream(Problem *problem, const char *path, Demodulator demodulator, int channels,
                           uint64_t seed) {
  if ((int64_t)channels * demodulator.rate > ATOM_LIMIT)
    return REFUSE("a frame has at most %d measurements in all channels", ATOM_LIMIT);
  int8_t *chips = NEW(&problem->memory, int8_t, demodulator.frame);
  TRY(arena_status(&problem->memory));
  chips_draw(seed, 0, demodulator.frame, chips);
  demodulator.chips = chips;
  problem->demodulator = demodulator;
  problem->signals = -1;
  problem->shape = dictionary_shape(demodulator.frame, demodulator.rate, demodulator.parts);
  problem->shape.demodulator = demodulator;
  problem->form = (Form){.length = -1, .channels = channels, .parts = demodulator.parts};
  return recording_open(&problem->stream, path, channels * demodulator.rate, demodulator.parts);
}

void problem_close(Problem *problem) {
  array_close(&problem->measurements);
  array_close(&problem->atoms);
  recording_close(&problem->stream);
  arena_free(&problem->memory);
}
