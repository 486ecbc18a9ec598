#include "signal/demodulator.h"

#include <complex.h>
#include <math.h>
#include <string.h>

#include "core/random.h"

void chips_draw(uint64_t seed, uint32_t sequence, int32_t frame, int8_t *chips) {
  uint64_t bits = 0;
  for (int32_t t = 0; t < frame; t++, bits >>= 1) {
    if (t % 64 == 0) bits = random_bits(seed, RANDOM_CHIPS, sequence, t / 64);
    chips[t] = bits & 1 ? 1 : -1;
  }
}

static double angle_of(int32_t frame, int64_t phase) { return M_PI / 2 * (double)phase / frame; }

void *cosines_make(Arena *arena, Precision precision, int32_t frame) {
  void *cosines = arena_allocate(arena, 4 * frame, real_bytes(precision));
  for (int32_t i = 0; cosines && i < 4 * frame; i++) real_set(precision, cosines, i, cos(angle_of(frame, i)));
  return cosines;
}

// The demodulator's matrix.
static double tap(const Demodulator *demodulator, int32_t measurement, int32_t sample) {
  return (double)(overlap(demodulator, measurement, sample) * demodulator->chips[sample]) *
         (1.0 / demodulator->rate);
}

static int32_t end_sample(const Demodulator *demodulator, int64_t measurement) {
  return (int32_t)divide_up((measurement + 1) * demodulator->frame, demodulator->rate);
}

void demodulate(const Demodulator *demodulator, const double *samples, int64_t step, double *measurements) {
  for (int32_t m = 0; m < demodulator->rate; m++)
    for (int part = 0; part < demodulator->parts; part++) {
      double sum = 0;
      for (int32_t t = first_sample(demodulator, m), end = end_sample(demodulator, m); t < end; t++)
        sum += tap(demodulator, m, t) * samples[t * step + part];
      *measurements++ = sum;
    }
}

double wave_length(const Demodulator *demodulator, int32_t atom) {
  int32_t bin = bin_of(demodulator, wave_of(demodulator, atom));
  bool is_full = is_exponential(demodulator) || bin == mirror_of(demodulator, bin);
  return sqrt(demodulator->frame * (is_full ? 1 : 0.5));
}

// A product of two cosines is the mean of the cosines of their angles' difference and sum. So every wave's
// energy follows from two spectra: of the products of taps by the difference of their times, and by the sum.
Status demodulator_scales(const Demodulator *demodulator, double *scales) {
  SCOPED Arena scratch = {0};
  SCOPED_FFT Fft fft = {0};
  const int32_t length = spectrum_length(demodulator);
  const char *fault = fft_open(&fft, PRECISION_DOUBLE, length);
  if (fault) return FAIL("%s", fault);
  double complex *by_difference = NEW(&scratch, double complex, length),
                 *by_sum = NEW(&scratch, double complex, length);
  double complex *steady = NEW(&scratch, double complex, length),
                 *swinging = NEW(&scratch, double complex, length);
  TRY(arena_status(&scratch));
  for (int32_t m = 0; m < demodulator->rate; m++)
    for (int32_t first = first_sample(demodulator, m), end = end_sample(demodulator, m), t = first; t < end;
         t++)
      for (int32_t s = first; s <= t; s++) {
        double product = tap(demodulator, m, t) * tap(demodulator, m, s) * (s < t ? 2 : 1);
        by_difference[t - s] += product;
        by_sum[(t + s) % length] += product;
      }
  fft_run(&fft, by_difference, steady);
  fft_run(&fft, by_sum, swinging);
  for (int32_t atom = 0; atom < demodulator->frame; atom++) {
    Wave wave = wave_of(demodulator, atom);
    int32_t bin = bin_of(demodulator, wave);
    double energy = creal(steady[bin]);
    if (!is_exponential(demodulator))
      energy = (energy + creal(cexp(-2 * I * angle_of(demodulator->frame, wave.phase)) * swinging[bin])) / 2;
    scales[atom] = is_cancelled(demodulator, energy) ? 0 : 1 / sqrt(energy);
  }
  return NULL;
}

// The FFT goes forward, so each frequency is entered as its negative.
void synthesize(const Demodulator *demodulator, const Fft *fft, const int32_t *atoms, const double *values,
                int64_t count, double *room, double *samples, int64_t step) {
  const int parts = demodulator->parts;
  double *frame = room + synthesis_room(demodulator) / 2;
  double complex *spectrum = memset(room, 0, spectrum_length(demodulator) * sizeof(double complex));
  for (int64_t i = 0; i < count; i++) {
    Wave wave = wave_of(demodulator, atoms[i]);
    int32_t bin = bin_of(demodulator, wave);
    double complex value =
        (values[i * parts] + I * (parts == 2 ? values[2 * i + 1] : 0)) / wave_length(demodulator, atoms[i]);
    double complex half_turn = cexp(I * angle_of(demodulator->frame, wave.phase)) / 2;
    spectrum[mirror_of(demodulator, bin)] += is_exponential(demodulator) ? value : value * half_turn;
    if (!is_exponential(demodulator)) spectrum[bin] += value * conj(half_turn);
  }
  fft_run(fft, spectrum, frame);
  for (int32_t t = 0; t < demodulator->frame; t++)
    for (int part = 0; part < parts; part++) samples[t * step + part] = frame[2 * t + part];
}
