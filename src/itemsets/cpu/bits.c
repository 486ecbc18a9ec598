#include "itemsets/bits.h"

#include <string.h>

#include "core/variant.h"

#ifdef __AVX2__
#include <immintrin.h>
#endif

#if defined(__AVX512F__)
// The population count is an extension of its own, which bit_kernels looks for.
#define KERNEL static __attribute__((target("avx512vpopcntdq,bmi2")))
typedef __m512i Lanes;
KERNEL inline Lanes ones_in(Lanes bits) { return _mm512_popcnt_epi64(bits); }
KERNEL inline uint64_t sum_of(Lanes lanes) { return _mm512_reduce_add_epi64(lanes); }
KERNEL inline bool is_zero(Lanes bits) { return !_mm512_test_epi64_mask(bits, bits); }
#elif defined(__AVX2__)
#define KERNEL static __attribute__((target("bmi2")))
typedef __m256i Lanes;
KERNEL inline Lanes ones_in(Lanes bits) {
  Lanes table = _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4));
  Lanes nibble = _mm256_set1_epi8(15);
  Lanes low = _mm256_shuffle_epi8(table, bits & nibble);
  Lanes high = _mm256_shuffle_epi8(table, _mm256_srli_epi16(bits, 4) & nibble);
  return _mm256_sad_epu8(low + high, _mm256_setzero_si256());
}
KERNEL inline uint64_t sum_of(Lanes lanes) { return lanes[0] + lanes[1] + lanes[2] + lanes[3]; }
KERNEL inline bool is_zero(Lanes bits) { return _mm256_testz_si256(bits, bits); }
#else
#define KERNEL static
typedef uint64_t Lanes;
KERNEL inline Lanes ones_in(Lanes bits) { return __builtin_popcountll(bits); }
KERNEL inline uint64_t sum_of(Lanes lanes) { return lanes; }
KERNEL inline bool is_zero(Lanes bits) { return !bits; }
#endif

KERNEL inline uint64_t bits_at(uint64_t bits, uint64_t places) {
#ifdef __AVX2__
  return _pext_u64(bits, places);
#else
  uint64_t packed = 0;
  for (uint64_t next = 1; places; places &= places - 1, next <<= 1)
    packed |= bits & places & -places ? next : 0;
  return packed;
#endif
}

// For loops whose length is a constant at each call.
#define UNROLLED KERNEL inline __attribute__((always_inline))

// A group of columns shares each load of a and b.
enum { STEP = sizeof(Lanes) / 8, GROUP = 6 };

KERNEL inline Lanes load(Bitmap bitmap, int64_t word) { return *(const Lanes *)(bitmap + word); }

// Two counts fit in a lane, which halves the sums across lanes.
UNROLLED void store_sums(const Lanes sums[GROUP], int width, int32_t *counts) {
#pragma GCC unroll 3
  for (int i = 0; i < width; i += 2) {
    uint64_t pair = sum_of(sums[i] + (sums[i + 1] << 32));
    counts[i] = (int32_t)(uint32_t)pair;
    if (i + 1 < width) counts[i + 1] = (int32_t)(pair >> 32);
  }
}

UNROLLED void count_group(Bitmap a, Bitmap b, const Bitmap *columns, int width, int64_t words,
                          int32_t *counts) {
  Lanes sums[GROUP] = {0};
  for (int64_t word = 0; word < words; word += STEP) {
    Lanes both = load(a, word) & load(b, word);
#pragma GCC unroll 6
    for (int i = 0; i < width; i++) sums[i] += ones_in(both & load(columns[i], word));
  }
  store_sums(sums, width, counts);
}

KERNEL void count(Bitmap a, Bitmap b, const Bitmap *columns, int32_t width, int64_t words, int32_t *counts) {
  for (; width >= GROUP; width -= GROUP, columns += GROUP, counts += GROUP)
    count_group(a, b, columns, GROUP, words, counts);
  if (width == 1) count_group(a, b, columns, 1, words, counts);
  if (width == 2) count_group(a, b, columns, 2, words, counts);
  if (width == 3) count_group(a, b, columns, 3, words, counts);
  if (width == 4) count_group(a, b, columns, 4, words, counts);
  if (width == 5) count_group(a, b, columns, 5, words, counts);
}

// Tiles keep their sums in registers, so that a bitmap is loaded once for several pairs.
enum { TILE_ROWS = 3 };

UNROLLED void count_triangle(Bitmap mask, const Bitmap *columns, int side, int64_t words, int32_t *counts,
                             int32_t stride) {
  Lanes sums[GROUP][GROUP] = {0};
  for (int64_t word = 0; word < words; word += STEP) {
    Lanes held[GROUP];
#pragma GCC unroll 6
    for (int i = 0; i < side; i++) {
      held[i] = load(mask, word) & load(columns[i], word);
#pragma GCC unroll 6
      for (int j = 0; j < i; j++) sums[i][j] += ones_in(held[i] & held[j]);
    }
  }
#pragma GCC unroll 6
  for (int i = 1; i < side; i++) store_sums(sums[i], i, counts + i * stride);
}

UNROLLED void count_rectangle(Bitmap mask, const Bitmap *rows, int height, const Bitmap *columns,
                              int64_t words, int32_t *counts, int32_t stride) {
  Lanes sums[TILE_ROWS][GROUP] = {0};
  for (int64_t word = 0; word < words; word += STEP) {
#pragma GCC unroll 3
    for (int i = 0; i < height; i++) {
      Lanes row = load(mask, word) & load(rows[i], word);
#pragma GCC unroll 6
      for (int j = 0; j < GROUP; j++) sums[i][j] += ones_in(row & load(columns[j], word));
    }
  }
#pragma GCC unroll 3
  for (int i = 0; i < height; i++) store_sums(sums[i], GROUP, counts + i * stride);
}

KERNEL void count_pairs(Bitmap mask, const Bitmap *columns, int32_t width, int64_t words, int32_t *counts) {
  for (int32_t first = 0; first < width; first += GROUP) {
    int32_t side = (int32_t)smaller(GROUP, width - first), *corner = counts + first * width + first;
    if (side == 2) count_triangle(mask, columns + first, 2, words, corner, width);
    if (side == 3) count_triangle(mask, columns + first, 3, words, corner, width);
    if (side == 4) count_triangle(mask, columns + first, 4, words, corner, width);
    if (side == 5) count_triangle(mask, columns + first, 5, words, corner, width);
    if (side == 6) count_triangle(mask, columns + first, 6, words, corner, width);
    for (int32_t top = first + GROUP; top < width; top += TILE_ROWS) {
      corner = counts + top * width + first;
      if (width - top == 1) count_rectangle(mask, columns + top, 1, columns + first, words, corner, width);
      if (width - top == 2) count_rectangle(mask, columns + top, 2, columns + first, words, corner, width);
      if (width - top >= 3) count_rectangle(mask, columns + top, 3, columns + first, words, corner, width);
    }
  }
}

KERNEL bool covered(Bitmap a, Bitmap b, const Bitmap *columns, int32_t width, int64_t words) {
  int64_t first = 0, last = words - STEP;
  while (first < last && is_zero(load(a, first) & load(b, first))) first += STEP;
  while (first < last && is_zero(load(a, last) & load(b, last))) last -= STEP;
  // Neighbouring transactions tend to be alike, so the two ends rule out most columns.
  Lanes head = load(a, first) & load(b, first), tail = load(a, last) & load(b, last);
  for (int32_t i = 0; i < width; i++) {
    if (!is_zero((head & ~load(columns[i], first)) | (tail & ~load(columns[i], last)))) continue;
    int64_t word = first + STEP;
    while (word < last && is_zero(load(a, word) & load(b, word) & ~load(columns[i], word))) word += STEP;
    if (word >= last) return true;
  }
  return false;
}

KERNEL void intersect(uint64_t *to, Bitmap a, Bitmap b, int64_t words) {
  for (int64_t word = 0; word < words; word += STEP) *(Lanes *)(to + word) = load(a, word) & load(b, word);
}

KERNEL inline uint64_t word_at(Bitmap bitmap, int64_t byte) {
  uint64_t word = 0;
  memcpy(&word, (const char *)bitmap + byte, sizeof word);
  return word;
}

// Seven bytes at a time, so that their bits fit in a word with those left over from before.
enum { PIECE_BYTES = 7, CONDENSED_TOGETHER = 4 };

UNROLLED void condense_group(uint64_t *to, int64_t to_words, Bitmap mask, const Bitmap *given, int width,
                             int64_t words) {
  Bitmap columns[CONDENSED_TOGETHER];
  uint64_t pending[CONDENSED_TOGETHER] = {0}, left_over = 0;
  memcpy(columns, given, width * sizeof *given);
  char *next = (char *)to;
  for (int64_t byte = 0, last = 8 * (words - 1); byte < last + 8; byte += PIECE_BYTES) {
    int64_t at = smaller(byte, last);
    uint64_t places = word_at(mask, at) & UINT64_MAX >> 8 << 8 * (byte - at);
    uint64_t held = left_over + __builtin_popcountll(places);
#pragma GCC unroll 4
    for (int i = 0; i < width; i++) {
      pending[i] |= bits_at(word_at(columns[i], at), places) << left_over;
      memcpy(next + i * to_words * 8, &pending[i], sizeof *pending);
      pending[i] >>= held / 8 * 8;
    }
    next += held / 8;
    left_over = held % 8;
  }
  next += left_over > 0;
  for (int i = 0; i < width; i++) memset(next + i * to_words * 8, 0, (char *)(to + to_words) - next);
}

KERNEL void condense(uint64_t *to, int64_t to_words, Bitmap mask, const Bitmap *columns, int32_t width,
                     int64_t words) {
  int32_t i = 0;
  for (; i + CONDENSED_TOGETHER <= width; i += CONDENSED_TOGETHER)
    condense_group(to + i * to_words, to_words, mask, columns + i, CONDENSED_TOGETHER, words);
  if (width - i == 1) condense_group(to + i * to_words, to_words, mask, columns + i, 1, words);
  if (width - i == 2) condense_group(to + i * to_words, to_words, mask, columns + i, 2, words);
  if (width - i == 3) condense_group(to + i * to_words, to_words, mask, columns + i, 3, words);
}

const BitKernels VARIANT(bit_kernels) = {count, count_pairs, covered, intersect, condense};
