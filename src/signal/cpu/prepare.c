// A dictionary's forms on the CPU: panels for products with many signals, and its Gram matrix.
#include <stdlib.h>

#include "signal/cpu/step.h"
#include "signal/fft.h"

// A panel is this many rows, transposed.
enum { PANEL = TILE_VECTORS * LANES };

void VARIANT(correlate)(const Dictionary *dictionary, const Real *const *vectors, int count, Real *room,
                        Real *scores) {
  const int length = dictionary->length;
  const int64_t pitch = score_pitch(dictionary);
  for (int first = 0; first < count; first += TILE_ROWS)
    for (int e = 0; e < length; e++)
      for (int i = 0; i < TILE_ROWS; i++)
        room[first * length + e * TILE_ROWS + i] = vectors[smaller(first + i, count - 1)][e];
  for (int64_t row = 0; row < pitch; row += PANEL)
    for (int first = 0; first < count; first += TILE_ROWS) {
      Vector tile[TILE_ROWS][TILE_VECTORS] = {0};
      multiply_tile(tile, TILE_VECTORS, room + first * length, TILE_ROWS,
                    (const Real *)dictionary->screen + row * length, PANEL, length);
#pragma GCC unroll 8
      for (int i = 0; i < TILE_ROWS; i++)
        for (int v = 0; v < TILE_VECTORS && first + i < count; v++)
          vectors_at(scores + (first + i) * pitch + row)[v] = tile[i][v];
    }
}

// In nanoseconds on one core.
static const double PER_PRODUCT = 0.5 / LANES, PER_GRAM_ENTRY = 1.3 / LANES, PER_FRESH_ENTRY = 0.5;

static double direct_cost(const Dictionary *dictionary, const Outlook *outlook) {
  return fmax(outlook->signals, TILE_ROWS) * outlook->steps * (double)row_count(dictionary) *
         dictionary->length * PER_PRODUCT;
}

static double gram_cost(const Dictionary *dictionary, const Outlook *outlook) {
  double rows = (double)row_count(dictionary), pass = rows * dictionary->length * PER_PRODUCT;
  if (rows * (double)score_pitch(dictionary) * sizeof(Real) > (double)outlook->room) return INFINITY;
  // A step of MP takes the rows of one atom, which are not in the cache yet.
  const double cold_row = 4;
  double chosen = outlook->method == PURSUIT_MP
                      ? cold_row * dictionary->parts
                      : fmin(outlook->steps * dictionary->parts, dictionary->length) / 2;
  return rows * (pass + rows * PER_FRESH_ENTRY) / (double)larger(1, outlook->builders) +
         outlook->signals * (pass + outlook->steps * chosen * rows * PER_GRAM_ENTRY);
}

bool VARIANT(signal_prefers_transform)(const Dictionary *dictionary, const Outlook *outlook) {
  const double per_bin = 10, per_drawn_sample = 3;
  double rows = (double)row_count(dictionary);
  double stored =
      rows * rows * per_drawn_sample + fmin(direct_cost(dictionary, outlook), gram_cost(dictionary, outlook));
  return outlook->signals * outlook->steps *
             (spectrum_length(&dictionary->demodulator) * per_bin + rows * per_drawn_sample) <
         stored;
}

size_t VARIANT(signal_shared_bytes)(const Dictionary *dictionary, const Outlook *outlook) {
  bool repays = dictionary->rows && gram_cost(dictionary, outlook) < direct_cost(dictionary, outlook);
  return repays ? row_count(dictionary) * score_pitch(dictionary) * sizeof(Real) : 0;
}

static void fill_gram(Device *device, const Dictionary *dictionary, int builders, int builder) {
  int64_t rows = row_count(dictionary), reals = GROUP * dictionary->stride;
  Real *rooms = thread_rooms(device, &reals);
  if (!rooms) return;
  int64_t end = share_start(rows, builders, builder + 1);
#pragma omp parallel for schedule(dynamic)
  for (int64_t first = share_start(rows, builders, builder); first < end; first += GROUP) {
    const Real *vectors[GROUP];
    int count = (int)smaller(GROUP, end - first);
    for (int i = 0; i < count; i++)
      vectors[i] = (const Real *)dictionary->rows + (first + i) * dictionary->stride;
    VARIANT(correlate)
    (dictionary, vectors, count, rooms + omp_get_thread_num() * reals,
     (Real *)dictionary->gram + first * score_pitch(dictionary));
  }
}

void VARIANT(signal_prepare)(Device *device, Dictionary *dictionary, const Outlook *outlook) {
  if (!dictionary->rows) {
    VARIANT(open_transform)(device, dictionary);
    return;
  }
  int64_t rows = row_count(dictionary), length = dictionary->length;
  Real *panels = dictionary->screen =
      device_allocate(device, dictionary->screen_bytes = score_pitch(dictionary) * length * sizeof(Real));
  if (!panels) {
    device->fault = "out of memory";
    return;
  }
#pragma omp parallel for
  for (int64_t row = 0; row < rows; row++)
    for (int e = 0; e < length; e++)
      panels[(row / PANEL * length + e) * PANEL + row % PANEL] =
          ((const Real *)dictionary->rows)[row * dictionary->stride + e];
  if (!dictionary->gram) dictionary->gram_bytes = VARIANT(signal_shared_bytes)(dictionary, outlook);
  if (dictionary->gram_bytes) dictionary->gram = device_allocate(device, dictionary->gram_bytes);
  if (dictionary->gram) fill_gram(device, dictionary, (int)larger(1, outlook->builders), outlook->builder);
}

void VARIANT(signal_release)(Device *device, Dictionary *dictionary) {
  if (dictionary->transform) fft_close(dictionary->transform);
  free(dictionary->transform);
  device_release(device, dictionary->screen, dictionary->screen_bytes);
  if (dictionary->gram_bytes) device_release(device, dictionary->gram, dictionary->gram_bytes);
}
