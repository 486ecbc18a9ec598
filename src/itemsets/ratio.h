// Thresholds as exact fractions: 7 of 25 has to meet 0.28, which it would not in floating point.
#pragma once

#include "core/basics.h"
#include "core/integers.h"

typedef struct {
  Wide above, below;
} Ratio;

// Reads 0.01, 1e-2 or 1%. False for anything else, or for more than `digits` digits above or below the line.
bool ratio_parse(const char *text, int digits, Ratio *ratio);

// Times a count, or times a product of two, these many digits stay within a Wide.
enum { SHARE_DIGITS = 28, LIFT_DIGITS = 19 };

// The least count that is at least this share of `total`.
static inline int32_t ratio_of(Ratio share, int32_t total) {
  return (int32_t)((share.above * (Wide)total + share.below - 1) / share.below);
}
