#include "signal/fft.h"

#include <dlfcn.h>
#include <fftw3.h>
#include <stdio.h>

#include "core/arena.h"

static bool find(void *library, bool wide, const char *name, void *function) {
  char symbol[32];
  snprintf(symbol, sizeof symbol, "fftw%s_%s", wide ? "" : "f", name);
  return (*(void **)function = dlsym(library, symbol)) != NULL;
}

const char *fft_open(Fft *fft, Precision precision, int32_t length) {
  *fft = (Fft){0};
  bool wide = precision == PRECISION_DOUBLE;
  // The library stays, as its planner keeps memory.
  void *library = dlopen(wide ? "libfftw3.so.3" : "libfftw3f.so.3", RTLD_NOW);
  void *(*make)(int length, void *from, void *to, int sign, unsigned flags) = NULL;
  if (!library || !find(library, wide, "plan_dft_1d", &make) ||
      !find(library, wide, "execute_dft", &fft->run) || !find(library, wide, "destroy_plan", &fft->destroy))
    return "cannot load FFTW (libfftw3.so.3 and libfftw3f.so.3)";
  SCOPED Arena scratch = {0};
  void *from = arena_allocate(&scratch, length, 2 * real_bytes(precision));
  void *to = arena_allocate(&scratch, length, 2 * real_bytes(precision));
  // A measured plan would round differently from run to run.
  if (from && to) fft->plan = make(length, from, to, FFTW_FORWARD, FFTW_ESTIMATE);
  return fft->plan ? NULL : "out of host memory";
}

void fft_close(Fft *fft) {
  if (fft->plan) fft->destroy(fft->plan);
  fft->plan = NULL;
}
