#include "io/decimals.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/integers.h"

// Writes exactly `count` digits, two at a time.
static void write_digits(char *to, uint64_t value, int count) {
  for (; count >= 2; count -= 2, value /= 100) {
    unsigned pair = value % 100;
    to[count - 2] = (char)('0' + pair / 10);
    to[count - 1] = (char)('0' + pair % 10);
  }
  if (count) *to = (char)('0' + value);
}

// `digits` has `decimals` of them after the point, of which final zeros are left out.
static int write_decimal(bool negative, uint64_t digits, int decimals, char *text) {
  int count = 1;
  for (uint64_t rest = digits; rest >= 10; rest /= 10) count++;
  int whole = count > decimals ? count - decimals : 1;
  char *first = text + negative, *end = first + whole;
  *text = '-';
  // The whole part moves one place to the left afterwards, which opens the gap for the point.
  write_digits(first + (decimals > 0), digits, whole + decimals);
  if (decimals > 0) {
    for (char *c = first; c < end; c++) *c = c[1];
    *end = '.';
    for (end += decimals + 1; end[-1] == '0';) end--;
    end -= end[-1] == '.';
  }
  *end = '\0';
  return (int)(end - text);
}

int integer_format(int64_t value, char text[NUMBER_TEXT_BYTES]) {
  return write_decimal(value < 0, value < 0 ? -(uint64_t)value : (uint64_t)value, 0, text);
}

// The fewest decimals that give a number so many significant digits, up to `most`.
static int decimals_for(double size, int significant, int most) {
  int decimals = size < 1 ? significant : 0;
  while (decimals < most && size * POWERS_OF_TEN[decimals] < POWERS_OF_TEN[significant - 1]) decimals++;
  return decimals;
}

// printf and strtof would take most of the time of writing a table, so they serve only extreme values.
int float_format(float value, char text[NUMBER_TEXT_BYTES]) {
  double size = fabsf(value);
  if (size < 1e9 && size == (double)(int32_t)size) return integer_format((int32_t)value, text);
  // Any shorter text that reads back is these digits, without their final zeros.
  if (size >= 1e-5 && size < 1e9)
    for (int decimals = decimals_for(size, FLT_DIG, DBL_DIG); decimals <= DBL_DIG; decimals++) {
      int64_t digits = (int64_t)(size * POWERS_OF_TEN[decimals] + 0.5);
      if ((float)((double)digits / POWERS_OF_TEN[decimals]) == (float)size)
        return write_decimal(value < 0, digits, decimals, text);
    }
  int length = 0;
  for (int digits = FLT_DIG; digits <= FLT_DECIMAL_DIG; digits++) {
    length = snprintf(text, NUMBER_TEXT_BYTES, "%.*g", digits, value);
    if (strtof(text, NULL) == value) break;
  }
  return length;
}

int rounded_format(double value, char text[NUMBER_TEXT_BYTES]) {
  enum { SIGNIFICANT = 12 };
  double size = fabs(value);
  if (!(size >= 1e-7 && size < 1e11)) return snprintf(text, NUMBER_TEXT_BYTES, "%.*g", SIGNIFICANT, value);
  int decimals = decimals_for(size, SIGNIFICANT, 18);
  return write_decimal(value < 0, llrint(size * POWERS_OF_TEN[decimals]), decimals, text);
}

// A double is a whole number over a power of two, so 128 bits give its digits exactly. They read back if they
// are off by less than half of its last place. Returns 0 if these do not.
static int write_exact(double value, int significant, char *text) {
  int exponent = 0, decimals = decimals_for(fabs(value), significant, LENGTH(POWERS_OF_TEN) - 1);
  const uint64_t mantissa = (uint64_t)(frexp(fabs(value), &exponent) * 0x1p53);
  const int shift = DBL_MANT_DIG - exponent;
  const Wide scale =
      (Wide)(uint64_t)POWERS_OF_TEN[decimals / 2] * (uint64_t)POWERS_OF_TEN[decimals - decimals / 2];
  const Wide scaled = mantissa * scale, digits = (scaled + ((Wide)1 << (shift - 1))) >> shift,
             back = digits << shift;
  // Below a power of two, the doubles lie twice as close.
  Wide twice_off = back >= scaled ? 2 * (back - scaled) : (mantissa == 1ULL << 52 ? 4 : 2) * (scaled - back);
  return twice_off < scale ? write_decimal(value < 0, (uint64_t)digits, decimals, text) : 0;
}

int double_format(double value, char text[NUMBER_TEXT_BYTES]) {
  double size = fabs(value);
  if (size < 1e15 && value == (double)(int64_t)value) return integer_format((int64_t)value, text);
  int length = 0;
  for (int digits = DBL_DIG; digits <= DBL_DECIMAL_DIG && !length && size >= 1e-4 && size < 1e14; digits++)
    length = write_exact(value, digits, text);
  if (length) return length;
  for (int digits = DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
    length = snprintf(text, NUMBER_TEXT_BYTES, "%.*g", digits, value);
    if (strtod(text, NULL) == value) break;
  }
  return length;
}
