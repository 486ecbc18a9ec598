// Correlates with the demodulator's atoms by FFT.
#include <stdlib.h>

#include "signal/cpu/step.h"
#include "signal/fft.h"

void VARIANT(open_transform)(Device *device, Dictionary *dictionary) {
  Precision precision = sizeof(Real) == sizeof(float) ? PRECISION_SINGLE : PRECISION_DOUBLE;
  dictionary->transform = calloc(1, sizeof(Fft));
  const char *fault = dictionary->transform ? fft_open(dictionary->transform, precision,
                                                       spectrum_length(&dictionary->demodulator))
                                            : "out of memory";
  if (fault) device->fault = fault;
}

// The copy, with its constant `parts` and `basis`, lets the compiler fold the rules' branches.
INLINE Offer best_wave(Dictionary dictionary, int parts, Basis basis, const Real *residual, Real *samples,
                       Real *spectrum) {
  dictionary.demodulator.parts = parts;
  dictionary.demodulator.basis = basis;
  const int32_t length = spectrum_length(&dictionary.demodulator);
  for (int32_t t = 0; t < length; t++) spread(&dictionary.demodulator, residual, t, samples + 2 * t);
  fft_run(dictionary.transform, samples, spectrum);
  Real highest = -1;
  int32_t best = 0;
  for (int32_t atom = 0; atom < dictionary.count; atom++) {
    Real score = spectrum_score(&dictionary, spectrum, atom);
    if (__builtin_expect(score > highest, 0)) highest = score, best = atom;
  }
  return (Offer){highest, best};
}

void VARIANT(choose_by_transform)(Device *device, const Pursuit *pursuit) {
  const Dictionary dictionary = pursuit->dictionary;
  int32_t length = spectrum_length(&dictionary.demodulator);
  int64_t half = round_up(2 * length, ROW_ALIGNMENT), reals = 2 * half;
  Real *rooms = thread_rooms(device, &reals);
  if (!rooms) return;
#pragma omp parallel for firstprivate(dictionary) schedule(dynamic) if (pursuit->count > 1)
  for (int32_t signal = 0; signal < pursuit->count; signal++) {
    if (pursuit->standings[signal].state != SIGNAL_RUNNING) continue;
    Real *samples = rooms + omp_get_thread_num() * reals, *spectrum = samples + half;
    const Real *residual = track_of(pursuit, signal).residual;
    const Basis basis = dictionary.demodulator.basis;
    pursuit->offers[signal] =
        dictionary.parts == 2 ? best_wave(dictionary, 2, basis, residual, samples, spectrum)
        : basis == BASIS_DCT  ? best_wave(dictionary, 1, BASIS_DCT, residual, samples, spectrum)
                              : best_wave(dictionary, 1, BASIS_FOURIER, residual, samples, spectrum);
  }
}
