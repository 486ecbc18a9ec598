// The logic for one signal or one element, which the kernels of all back ends share.
#pragma once

#include <Random123/philox.h>
#include <float.h>
#include <math.h>

#include "core/variant.h"
#include "signal/waves.h"

// Each back end implements these once, and src/signal/table.c lists them.
#ifdef __cplusplus
extern "C" {
#endif
void VARIANT(signal_draw)(Device *device, const Dictionary *dictionary, int32_t copies, uint64_t key,
                          int64_t first_copy);
void VARIANT(signal_mix)(Device *device, const Pursuit *pursuit, int32_t sparsity, const int32_t *atoms,
                         const void *weights);
bool VARIANT(signal_prefers_transform)(const Dictionary *dictionary, const Outlook *outlook);
void VARIANT(signal_prepare)(Device *device, Dictionary *dictionary, const Outlook *outlook);
void VARIANT(signal_release)(Device *device, Dictionary *dictionary);
size_t VARIANT(signal_shared_bytes)(const Dictionary *dictionary, const Outlook *outlook);
bool VARIANT(signal_pursue)(Device *device, const Pursuit *pursuit);
void VARIANT(signal_choose)(Device *device, const Pursuit *pursuit);
void VARIANT(signal_fetch)(Device *device, const Pursuit *pursuit);
void VARIANT(signal_extend)(Device *device, const Pursuit *pursuit, int32_t step);
#ifdef __cplusplus
}
#endif

#define REAL_EPSILON ((Real)(sizeof(Real) == sizeof(float) ? FLT_EPSILON : DBL_EPSILON))

// One signal's arrays. A fused kernel may point them at faster memory.
typedef struct {
  const Real *rows;
  Real *residual, *weights, *factor, *kept;
  int32_t *support;
} Track;

PORTABLE int64_t row_count(const Dictionary *dictionary) {
  return (int64_t)dictionary->count * dictionary->parts;
}

PORTABLE Track track_of(const Pursuit *pursuit, int64_t signal) {
  const Dictionary *dictionary = &pursuit->dictionary;
  Track track = {(const Real *)dictionary->rows,
                 (Real *)pursuit->residuals + signal * dictionary->stride,
                 (Real *)pursuit->weights + signal * weight_count(pursuit),
                 (Real *)pursuit->factors + signal * factor_count(pursuit),
                 pursuit->kept ? (Real *)pursuit->kept + signal * kept_count(pursuit) : NULL,
                 pursuit->support + signal * pursuit->capacity};
  if (dictionary->is_private) track.rows += signal * row_count(dictionary) * dictionary->stride;
  return track;
}

// Which of the dictionary's rows is row `number` of the chosen atoms.
PORTABLE int32_t chosen_number(const Dictionary *dictionary, const Track *track, int number) {
  int shift = dictionary->parts - 1;
  return (track->support[number >> shift] << shift) + (number & shift);
}

PORTABLE const Real *chosen_row(const Dictionary *dictionary, const Track *track, int number) {
  if (track->kept) return track->kept + (int64_t)number * dictionary->stride;
  return track->rows + (int64_t)chosen_number(dictionary, track, number) * dictionary->stride;
}

// Where the rows of an incoming atom go. MP needs no others.
PORTABLE Real *landing_of(const Pursuit *pursuit, const Track *track, int32_t atoms) {
  const Dictionary *dictionary = &pursuit->dictionary;
  return track->kept +
         (pursuit->method == PURSUIT_OMP ? (int64_t)atoms * dictionary->parts * dictionary->stride : 0);
}

// Of equal scores the lower atom wins, so that neither ranks nor threads change the choice.
PORTABLE bool beats(double score, int32_t atom, Offer other) {
  return score > other.score || (score == other.score && atom < other.atom);
}

PORTABLE int32_t winning_atom(const Pursuit *pursuit, int64_t signal) {
  Offer best = pursuit->offers[signal];
  for (int rank = 1; rank < pursuit->ranks; rank++) {
    Offer other = pursuit->offers[(int64_t)rank * pursuit->count + signal];
    if (beats(other.score, other.atom, best)) best = other;
  }
  return best.atom;
}

// What is left of an atom once the chosen ones are projected out: its squared length, and its products with
// the residual as it is and turned by i.
typedef struct {
  Real energy, along, across;
} Novelty;

// Cancellation has then cost digits, which projecting once more wins back.
PORTABLE bool needs_second_pass(Novelty novelty) { return novelty.energy < (Real)0.1; }

// Zero, repeated and dependent atoms end a pursuit here, as does a signal that is used up.
PORTABLE bool is_useless(const Pursuit *pursuit, Novelty novelty) {
  return novelty.energy <= REAL_EPSILON || novelty.energy <= pursuit->least_gain ||
         novelty.along * novelty.along + novelty.across * novelty.across <=
             pursuit->least_gain * novelty.energy;
}

PORTABLE void conclude_step(const Pursuit *pursuit, Standing *standing, Real energy) {
  standing->energy = (float)energy;
  standing->iterations++;
  bool is_omp = pursuit->method == PURSUIT_OMP;
  if (standing->energy <= standing->goal || (is_omp && standing->atoms == pursuit->capacity))
    standing->state = SIGNAL_DONE;
  else if (!is_omp && standing->iterations == pursuit->max_iterations)
    standing->state = SIGNAL_OUT_OF_ITERATIONS;
}

PORTABLE Real measure_wave(const Demodulator *demodulator, const int8_t *chips, Wave wave,
                           int32_t measurement) {
  int32_t period = 4 * demodulator->frame, sample = first_sample(demodulator, measurement);
  int32_t angle = (int32_t)(((int64_t)wave.step * sample + wave.phase) % period);
  Real sum = 0;
  for (int64_t part; (part = overlap(demodulator, measurement, sample)) > 0; sample++) {
    sum += (Real)(part * chips[sample]) * ((const Real *)demodulator->cosines)[angle];
    angle += wave.step - (angle + wave.step >= period ? period : 0);
  }
  return sum / (Real)demodulator->rate;
}

// An element of a row of the demodulator's dictionary, before scaling.
PORTABLE Real demodulated(const Demodulator *demodulator, const int8_t *chips, int64_t row, int32_t element) {
  int shift = demodulator->parts - 1;
  Wave wave = wave_of(demodulator, (int32_t)(row >> shift));
  if ((row & shift) == (element & shift)) return measure_wave(demodulator, chips, wave, element >> shift);
  if (!is_exponential(demodulator)) return 0;
  wave.phase = quarter_back(demodulator, wave.phase);
  return (Real)(element & 1 ? 1 : -1) * measure_wave(demodulator, chips, wave, element >> 1);
}

// Elements `first` to `first + 4` of a drawn dictionary's row, before scaling.
PORTABLE void draw_four(const Dictionary *dictionary, uint64_t key, int64_t first_copy, int64_t row,
                        int32_t first, Real *values) {
  const Demodulator *demodulator = &dictionary->demodulator;
  int64_t copy = row / row_count(dictionary);
  row %= row_count(dictionary);
  if (demodulator->frame) {
    for (int i = 0; i < 4 && first + i < dictionary->length; i++)
      values[i] = demodulated(demodulator, demodulator->chips + copy * demodulator->frame, row, first + i);
    return;
  }
  philox4x32_ctr_t counter = {{(uint32_t)first, (uint32_t)row, (uint32_t)(first_copy + copy), 0}};
  philox4x32_key_t halves = {{(uint32_t)key, (uint32_t)(key >> 32)}};
  philox4x32_ctr_t bits = philox4x32_R(7, counter, halves);
  for (int i = 0; i < 4; i += 2) {
    float radius = sqrtf(-2 * logf(((float)(bits.v[i] >> 9) + 0.5F) * 0x1p-23F));
    float angle = (float)(int32_t)bits.v[i + 1] * ((float)M_PI * 0x1p-31F);
    if (first + i < dictionary->length) values[i] = radius * cosf(angle);
    if (first + i + 1 < dictionary->length) values[i + 1] = radius * sinf(angle);
  }
}

PORTABLE Real drawn_scale(const Dictionary *dictionary, Real energy) {
  return energy == 0 || is_cancelled(&dictionary->demodulator, energy) ? 0 : (Real)(1 / sqrt((double)energy));
}

PORTABLE Real mixed(const Pursuit *pursuit, int32_t sparsity, const int32_t *atoms, const Real *weights,
                    int64_t signal, int element) {
  const Real *rows = track_of(pursuit, signal).rows + element;
  Real sum = 0;
  for (int64_t i = signal * sparsity; i < (signal + 1) * sparsity; i++)
    sum += weights[i] * rows[(int64_t)atoms[i] * pursuit->dictionary.stride];
  return sum;
}

// An element of `incoming`.
PORTABLE double fetched(const Dictionary *dictionary, int32_t atom, int part, int element) {
  int64_t local = atom - dictionary->first, row = local * dictionary->parts + part;
  if (local < 0 || local >= dictionary->count || element >= dictionary->length) return 0;
  if (dictionary->rows) return ((const Real *)dictionary->rows)[row * dictionary->stride + element];
  return ((const Real *)dictionary->scales)[atom] *
         demodulated(&dictionary->demodulator, dictionary->demodulator.chips, row, element);
}

// One complex sample of the demodulator's transpose times a residual, times the rate.
PORTABLE void spread(const Demodulator *demodulator, const Real *residual, int32_t sample, Real *value) {
  value[0] = value[1] = 0;
  if (sample >= demodulator->frame) return;
  // The half keeps the product from rounding across a whole number, and spares a division.
  int32_t first = (int32_t)(((double)sample * demodulator->rate + 0.5) * (1.0 / demodulator->frame));
  int32_t near = (int32_t)overlap(demodulator, first, sample), far = demodulator->rate - near;
  const Real *here = residual + first * demodulator->parts, *next = far ? here + demodulator->parts : here;
  for (int part = 0; part < demodulator->parts; part++)
    value[part] = (Real)demodulator->chips[sample] * ((Real)near * here[part] + (Real)far * next[part]);
}

// An atom's score, up to a common factor, from the FFT of the spread residual.
PORTABLE Real spectrum_score(const Dictionary *dictionary, const Real *spectrum, int32_t atom) {
  const Demodulator *demodulator = &dictionary->demodulator;
  Wave wave = wave_of(demodulator, atom);
  int32_t bin = bin_of(demodulator, wave);
  const Real *up = spectrum + 2 * bin, *down = spectrum + 2 * mirror_of(demodulator, bin);
  Real real = up[0], imaginary = up[1], scale = ((const Real *)dictionary->scales)[atom];
  if (!is_exponential(demodulator)) {
    const Real *cosines = (const Real *)demodulator->cosines;
    Real cosine = cosines[wave.phase], sine = cosines[quarter_back(demodulator, wave.phase)];
    real = cosine * (up[0] + down[0]) + sine * (up[1] - down[1]);
    imaginary = cosine * (up[1] + down[1]) - sine * (up[0] - down[0]);
  }
  return (real * real + imaginary * imaginary) * scale * scale;
}
