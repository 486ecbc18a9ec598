// The CPU's operations on bitmaps, which are aligned and a whole number of vectors long.
#pragma once

#include "itemsets/kernels.h"

typedef const uint64_t *Bitmap;

typedef struct {
  // counts[i] is the number of bits that a, b and columns[i] all have.
  void (*count)(Bitmap a, Bitmap b, const Bitmap *columns, int32_t width, int64_t words, int32_t *counts);
  // For j < i, counts[i * width + j] is the number of bits that the mask and columns i and j all have.
  void (*count_pairs)(Bitmap mask, const Bitmap *columns, int32_t width, int64_t words, int32_t *counts);
  // Whether one of the columns has every bit that a and b share.
  bool (*covered)(Bitmap a, Bitmap b, const Bitmap *columns, int32_t width, int64_t words);
  // `to` may be `a`.
  void (*intersect)(uint64_t *to, Bitmap a, Bitmap b, int64_t words);
  // Packs each column's bits at the places that the mask has into `to_words`, which leave a word to spare.
  void (*condense)(uint64_t *to, int64_t to_words, Bitmap mask, const Bitmap *columns, int32_t width,
                   int64_t words);
} BitKernels;
