#include "text/vectors/method.h"

#include <math.h>

#include "core/real.h"

// Raising the contexts' counts to this power keeps rare ones from having the highest PMI.
static const double SMOOTHING = 0.75;

Status embedding_allocate(Embedding *embedding, int32_t count, int width, Vectors *vectors) {
  int stride = (int)round_up(width, ROW_ALIGNMENT);
  *vectors =
      (Vectors){count, width, stride, NEW(&embedding->device_memory, float, (int64_t)count *stride), NULL};
  return arena_status(&embedding->device_memory);
}

Vectors embedding_own_rows(const Embedding *embedding, const Vectors *all) {
  return (Vectors){embedding->owners->count, all->width, all->stride, row_of(all, embedding->owners->first),
                   NULL};
}

Status embedding_randomize(Embedding *embedding, const Vectors *own, int width, float size,
                           RandomPurpose purpose) {
  enum { STAGE_FLOATS = 4 << 20, PER_DRAW = 4, BITS = 16 };
  SCOPED Arena scratch = {0};
  const uint64_t seed = embedding->job->options.seed;
  Vectors stage = {(int32_t)smaller(own->count, STAGE_FLOATS / own->stride), .stride = own->stride};
  stage.values = NEW(&scratch, float, (int64_t)stage.count *stage.stride);
  TRY(arena_status(&scratch));
  for (int64_t first = 0; first < own->count; first += stage.count) {
    int64_t count = smaller(stage.count, own->count - first);
#pragma omp parallel for
    for (int64_t i = 0; i < count; i++) {
      uint64_t bits = 0;
      for (int k = 0; k < width; k++, bits >>= BITS) {
        if (k % PER_DRAW == 0) bits = random_bits(seed, purpose, owned_word(embedding->owners, first + i), k);
        row_of(&stage, i)[k] = ((float)(int16_t)bits + 0.5F) * (size / (1 << (BITS - 1)));
      }
    }
    device_upload(&embedding->job->device, row_of(own, first), 0, stage.values,
                  count * stage.stride * sizeof(float));
  }
  return NULL;
}

Status embedding_order(Embedding *embedding, const Vectors *own, int width, float *ordered) {
  SCOPED Arena scratch = {0};
  Device *device = &embedding->job->device;
  TwoOrders matrix = {own->values, .width = width, .stride = own->stride};
  matrix.ordered = ordered;
  if (device_is_gpu(device)) {
    int64_t floats = (int64_t)own->count * own->stride;
    matrix.owned = NEW(&scratch, float, floats);
    TRY(arena_status(&scratch));
    TRY(device_download(device, matrix.owned, own->values, 0, floats * sizeof(float)));
  }
  TRY(device_finish(device));
  return owners_to_ordered(embedding->owners, &matrix);
}

// PMI is the logarithm of count × (the sum of smoothed columns) / (row × smoothed column).
Status embedding_weigh(Embedding *embedding, Orientation **columns, WeightedPairs *pairs) {
  const int32_t words = embedding->owners->words;
  TRY(counts_transpose(embedding->counts, columns));
  const double *row_sums = embedding->counts->rows.sums, *column_sums = (*columns)->sums;
  float *row_scales = NEW(&embedding->memory, float, words),
        *column_scales = NEW(&embedding->memory, float, words);
  TRY(arena_status(&embedding->memory));
  double total = 0;
#pragma omp parallel for reduction(+ : total)
  for (int32_t i = 0; i < words; i++) total += pow(column_sums[i], SMOOTHING);
#pragma omp parallel for
  for (int32_t i = 0; i < words; i++) {
    row_scales[i] = row_sums[i] > 0 ? (float)(1 / row_sums[i]) : 0;
    column_scales[i] = column_sums[i] > 0 ? (float)(total / pow(column_sums[i], SMOOTHING)) : 0;
  }
  pairs->row_scales = device_view(&embedding->device_memory, row_scales, words, sizeof(float));
  pairs->column_scales = device_view(&embedding->device_memory, column_scales, words, sizeof(float));
  return arena_status(&embedding->device_memory);
}
