#include "io/lines/numbers.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "io/decimals.h"

// A whole number times a power of ten, both exact, rounds correctly in one operation. Beyond 15 digits that
// takes the extra bits of a long double, and fails only next to the middle between two doubles.
static bool scale_exactly(uint64_t digits, int exponent, double *value) {
  if (abs(exponent) >= LENGTH(POWERS_OF_TEN)) return false;
  const double power = POWERS_OF_TEN[abs(exponent)];
  if (digits >> DBL_MANT_DIG == 0) {
    *value = exponent < 0 ? (double)(int64_t)digits / power : (double)(int64_t)digits * power;
    return true;
  }
  long double wide = exponent < 0 ? (long double)digits / power : (long double)digits * power,
              doubt = wide * (2 * LDBL_EPSILON);
  *value = (double)(wide - doubt);
  return *value == (double)(wide + doubt);
}

static const char *add_digits(const char *at, const char *end, uint64_t *digits) {
  for (; at < end && is_digit(*at); at++) *digits = *digits * 10 + (*at - '0');
  return at;
}

// What programs usually write, at a fifth of strtod's cost.
static bool parse_plain(Span text, bool comma_is_certain, double *value) {
  enum { MOST_DIGITS = 19, MOST_EXPONENT_DIGITS = 3 };
  if (!text.length) return false;
  const bool negative = *text.bytes == '-';
  const char *first = text.bytes + negative, *end = text.bytes + text.length;
  uint64_t digits = 0, power = 0;
  const char *point = add_digits(first, end, &digits), *at = point;
  if (at < end && (*at == '.' || (*at == ',' && comma_is_certain))) at = add_digits(at + 1, end, &digits);
  int64_t decimals = at - point - (at > point), count = point - first + decimals, sign = 0;
  if (end - at > 2 && end - at <= 2 + MOST_EXPONENT_DIGITS && (*at | ' ') == 'e' &&
      (at[1] == '+' || at[1] == '-')) {
    sign = at[1] == '-' ? -1 : 1;
    at = add_digits(at + 2, end, &power);
  }
  if (at < end || count == 0 || count > MOST_DIGITS ||
      !scale_exactly(digits, (int)(sign * (int64_t)power - decimals), value))
    return false;
  if (negative) *value = -*value;
  return true;
}

static bool could_separate_thousands(const char *text, const char *comma) {
  text += *text == '-' || *text == '+';
  return comma > text && comma - text <= 3 && *text != '0' && strlen(comma) == 4 &&
         strspn(comma + 1, "0123456789") == 3;
}

const char *number_parse(Span text, bool comma_is_certain, double *value) {
  if (parse_plain(text, comma_is_certain, value)) return NULL;
  if (text.length == 0 || text.length > LONGEST_NUMBER) return "is not a number";
  char copy[LONGEST_NUMBER + 1] = "", *end = NULL;
  if (text.length > strlen(MINUS_SIGN) && memcmp(text.bytes, MINUS_SIGN, strlen(MINUS_SIGN)) == 0) {
    text.length -= strlen(MINUS_SIGN) - 1;
    *copy = '-';
    memcpy(copy + 1, text.bytes + strlen(MINUS_SIGN), text.length - 1);
  } else {
    memcpy(copy, text.bytes, text.length);
  }
  char *comma = strchr(copy, ',');
  if (comma && !comma_is_certain && could_separate_thousands(copy, comma))
    return "is ambiguous, as its comma may be a decimal point or may separate thousands; write it without "
           "one";
  if (comma) *comma = '.';
  *value = strtod(copy, &end);
  if (end != copy + text.length || strpbrk(copy, "xX")) return "is not a number";
  return isfinite(*value) ? NULL : "is not a finite number";
}

bool is_one_of(Span text, const char *words) {
  for (size_t length = 0; *words; words += length + 1)
    if ((length = strcspn(words, " ")) == text.length && strncasecmp(text.bytes, words, length) == 0)
      return true;
  return false;
}

bool is_missing_number(Span text) {
  if (text.length > 1 && (*text.bytes == '-' || *text.bytes == '+'))
    text = (Span){text.bytes + 1, text.length - 1};
  return is_one_of(text, "nan inf infinity na n/a null #n/a #div/0! #value! #ref! #name? #num! #null! ");
}
