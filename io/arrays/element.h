// Numbers as binary files hold them.
#pragma once

#include "core/real.h"

typedef struct {
  char kind;  // 'f', 'i' or 'u'.
  int bytes;  // Of one part.
  int parts;  // 2 for a complex number.
  bool is_big_endian;
} Element;

// Whether element_decode knows it.
bool element_is_known(Element element);

// Decodes `count` parts. Returns whether all are finite.
bool element_decode(Element element, const void *bytes, int64_t count, double *values);

// The floating-point type that keeps such numbers. Whole numbers count as double, as in NumPy.
static inline Precision element_precision(Element element) {
  return element.kind == 'f' && element.bytes <= (int)sizeof(float) ? PRECISION_SINGLE : PRECISION_DOUBLE;
}
