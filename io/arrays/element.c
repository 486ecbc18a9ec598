#include "io/arrays/element.h"

#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "files are written in the machine's byte order");

bool element_is_known(Element element) {
  bool whole = element.kind == 'i' || element.kind == 'u', wide = element.bytes == 4 || element.bytes == 8;
  return element.kind == 'f' ? wide : whole && (wide || element.bytes == 1 || element.bytes == 2);
}

static double decode_one(Element element, const char *bytes) {
  union {
    uint64_t bits;
    float single;
    double wide;
  } number = {0};
  int unused = 64 - 8 * element.bytes;
  memcpy(&number, bytes, element.bytes);
  if (element.is_big_endian) number.bits = __builtin_bswap64(number.bits) >> unused;
  if (element.kind == 'f') return unused ? number.single : number.wide;
  return element.kind == 'u' ? (double)number.bits : (double)((int64_t)(number.bits << unused) >> unused);
}

bool element_decode(Element element, const void *bytes, int64_t count, double *values) {
  if (element.kind != 'f' || element.is_big_endian)
    for (int64_t i = 0; i < count; i++)
      values[i] = decode_one(element, (const char *)bytes + i * element.bytes);
  else if (element.bytes == sizeof(float))
    for (int64_t i = 0; i < count; i++) values[i] = ((const float *)bytes)[i];
  else if (values != bytes)
    memcpy(values, bytes, count * sizeof(double));
  // Anything but a finite number leaves a NaN in the sum.
  double zero = 0;
#pragma omp simd reduction(+ : zero)
  for (int64_t i = 0; i < count; i++) zero += values[i] * 0;
  return zero == 0;
}
