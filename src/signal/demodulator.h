// The random demodulator on the host, in double precision: sampling, and making frames from coefficients.
#pragma once

#include "core/arena.h"
#include "signal/fft.h"
#include "signal/waves.h"

enum { FRAME_LIMIT = 1 << 22 };

// Each `sequence` has other chips.
void chips_draw(uint64_t seed, uint32_t sequence, int32_t frame, int8_t *chips);

// The table for Demodulator.cosines. NULL if there is no memory.
void *cosines_make(Arena *arena, Precision precision, int32_t frame);

// Measures one frame, whose samples are `step` doubles apart.
void demodulate(const Demodulator *demodulator, const double *samples, int64_t step, double *measurements);

// The length of a wave, which makes the basis orthonormal.
double wave_length(const Demodulator *demodulator, int32_t atom);

// One over the length of each wave's measurements, or 0. No matrix is made.
Status demodulator_scales(const Demodulator *demodulator, double *scales);

// Adds up `count` weighted vectors of the orthonormal basis, as samples `step` doubles apart. The FFT is of
// spectrum_length, in double precision, and `room` has synthesis_room doubles.
void synthesize(const Demodulator *demodulator, const Fft *fft, const int32_t *atoms, const double *values,
                int64_t count, double *room, double *samples, int64_t step);

static inline int64_t synthesis_room(const Demodulator *demodulator) {
  return 2 * round_up(2 * spectrum_length(demodulator), ROW_ALIGNMENT);
}
