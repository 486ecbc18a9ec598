// Complex FFTs on the host, through FFTW, which is loaded only by the commands that need it.
#pragma once

#include "core/real.h"

typedef struct {
  void *plan;
  void (*run)(void *plan, void *from, void *to);
  void (*destroy)(void *plan);
} Fft;

// Returns NULL, or why it failed. One thread at a time opens and closes.
const char *fft_open(Fft *fft, Precision precision, int32_t length);
void fft_close(Fft *fft);
#define SCOPED_FFT __attribute__((cleanup(fft_close)))

// to[f] = the sum of from[t] × exp(-2πi f t / length). The arrays differ, and start at cache lines.
static inline void fft_run(const Fft *fft, void *from, void *to) { fft->run(fft->plan, from, to); }
