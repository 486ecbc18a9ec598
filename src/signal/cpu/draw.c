// Makes dictionaries, single atoms and test signals.
#include "signal/cpu/step.h"

void VARIANT(signal_draw)(Device *device, const Dictionary *dictionary, int32_t copies, uint64_t key,
                          int64_t first_copy) {
  const Dictionary shape = *dictionary;
#pragma omp parallel for firstprivate(shape)
  for (int64_t row = 0; row < copies * row_count(dictionary); row++) {
    Real *values = (Real *)shape.rows + row * shape.stride;
    for (int first = 0; first < shape.length; first += 4)
      draw_four(&shape, key, first_copy, row, first, values + first);
    Real scale = drawn_scale(&shape, dot(values, values, shape.stride));
    blend(values, scale, 0, values, shape.stride);
  }
}

void VARIANT(signal_mix)(Device *device, const Pursuit *pursuit, int32_t sparsity, const int32_t *atoms,
                         const void *weights) {
#pragma omp parallel for
  for (int32_t signal = 0; signal < pursuit->count; signal++)
    for (int e = 0; e < pursuit->dictionary.length; e++)
      track_of(pursuit, signal).residual[e] += mixed(pursuit, sparsity, atoms, weights, signal, e);
}

void VARIANT(signal_fetch)(Device *device, const Pursuit *pursuit) {
  const Dictionary dictionary = pursuit->dictionary;
#pragma omp parallel for firstprivate(dictionary) if (pursuit->count > 1)
  for (int32_t signal = 0; signal < pursuit->count; signal++) {
    if (pursuit->standings[signal].state != SIGNAL_RUNNING) continue;
    int32_t atom = winning_atom(pursuit, signal);
    double *incoming = pursuit->incoming + (int64_t)signal * dictionary.parts * dictionary.stride;
    for (int part = 0; part < dictionary.parts; part++)
      for (int e = 0; e < dictionary.stride; e++) *incoming++ = fetched(&dictionary, atom, part, e);
  }
}
