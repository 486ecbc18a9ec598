// The geometry of the random demodulator and of its bases, for the host and all back ends.
#pragma once

#include "signal/kernels.h"

// Measurement m integrates from time m × frame / rate up to the next. A sample that straddles two
// measurements is shared between them.
PORTABLE int32_t first_sample(const Demodulator *demodulator, int64_t measurement) {
  return (int32_t)(measurement * demodulator->frame / demodulator->rate);
}

// The part of a sample that goes into a measurement, times the rate. Not positive if there is none.
PORTABLE int64_t overlap(const Demodulator *demodulator, int64_t measurement, int64_t sample) {
  int64_t frame = demodulator->frame, rate = demodulator->rate;
  return smaller((sample + 1) * rate, (measurement + 1) * frame) - larger(sample * rate, measurement * frame);
}

// At sample t, the cosine of step × t + phase, in units of a turn divided by 4 × frame.
typedef struct {
  int32_t step, phase;
} Wave;

// Complex signals have the complex Fourier basis, whose real parts wave_of gives.
PORTABLE bool is_exponential(const Demodulator *demodulator) {
  return demodulator->parts == 2 && demodulator->basis == BASIS_FOURIER;
}

// The real Fourier basis is the constant, then a cosine and a sine for each frequency.
PORTABLE Wave wave_of(const Demodulator *demodulator, int32_t atom) {
  Wave cosine_transform = {2 * atom, atom}, exponential = {4 * atom, 0};
  Wave real = {4 * ((atom + 1) / 2), atom > 0 && atom % 2 == 0 ? 3 * demodulator->frame : 0};
  return demodulator->basis == BASIS_DCT ? cosine_transform : demodulator->parts == 2 ? exponential : real;
}

// The phase whose cosine is this one's sine.
PORTABLE int32_t quarter_back(const Demodulator *demodulator, int32_t phase) {
  return phase + (phase < demodulator->frame ? 3 : -1) * demodulator->frame;
}

// One complex FFT serves both bases: the DCT pads the frame to twice its length.
PORTABLE int32_t spectrum_length(const Demodulator *demodulator) {
  return demodulator->frame * (demodulator->basis == BASIS_DCT ? 2 : 1);
}

PORTABLE int32_t bin_of(const Demodulator *demodulator, Wave wave) {
  return wave.step >> (demodulator->basis == BASIS_DCT ? 1 : 2);
}

// The bin of the negative frequency.
PORTABLE int32_t mirror_of(const Demodulator *demodulator, int32_t bin) {
  return bin ? spectrum_length(demodulator) - bin : 0;
}

// The chips can cancel a wave, and then rounding must not make an atom of it.
PORTABLE bool is_cancelled(const Demodulator *demodulator, double energy) {
  return energy < 1e-10 * demodulator->frame;
}
