#include "io/lines/numbers.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>

enum { LONGEST_NUMBER = 127, EXACT_DIGITS = 15 };

// All that a double holds exactly.
static const double POWERS_OF_TEN[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
                                       1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

static bool is_digit(char c) { return c >= '0' && c <= '9'; }

// Few digits and one division round correctly, at a tenth of strtod's cost.
static bool parse_plain(Span text, bool comma_is_certain, double *value) {
  if (text.length > EXACT_DIGITS) return false;
  int64_t digits = 0;
  int count = 0, point = -1;
  bool negative = text.length && text.bytes[0] == '-';
  for (size_t i = negative; i < text.length; i++) {
    if (is_digit(text.bytes[i])) {
      digits = digits * 10 + (text.bytes[i] - '0');
      count++;
    } else if ((text.bytes[i] == '.' || (text.bytes[i] == ',' && comma_is_certain)) && point < 0) {
      point = count;
    } else {
      return false;
    }
  }
  *value = (double)(negative ? -digits : digits) / POWERS_OF_TEN[point < 0 ? 0 : count - point];
  return count > 0;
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

// The parts of a date such as 1/2/2024, 01-02-24 or 1.2.24. Returns the digits of the last, or 0 for other
// text.
static size_t split_short_date(Span text, int parts[3]) {
  size_t at = 0, digits = 0;
  char mark = 0;
  for (int part = 0; part < 3; part++) {
    if (part > 0 && (at == text.length || !strchr("/-.", text.bytes[at]) || (mark && text.bytes[at] != mark)))
      return 0;
    if (part > 0) mark = text.bytes[at++];
    for (digits = parts[part] = 0; at < text.length && is_digit(text.bytes[at]) && digits <= 4;
         at++, digits++)
      parts[part] = 10 * parts[part] + (text.bytes[at] - '0');
    if (part < 2 ? digits < 1 || digits > 2 : digits != 2 && digits != 4) return 0;
  }
  // With dots and a whole year, the day comes first everywhere.
  return mark == '.' && digits == 4 ? 0 : digits;
}

bool date_needs_order(Span text) { return split_short_date(text, (int[3]){0}); }

DateOrder date_only_order(Span text) {
  enum { MONTHS = 12 };
  int parts[3];
  if (split_short_date(text, parts) != 4 || (parts[0] > MONTHS) == (parts[1] > MONTHS)) return DATES_UNSAID;
  return parts[0] > MONTHS ? DATES_DAY_FIRST : DATES_MONTH_FIRST;
}

static const char *parse_any(const char *text, const char *const *formats, int count, struct tm *time) {
  for (int i = 0; i < count; i++) {
    struct tm tried = *time;
    const char *rest = strptime(text, formats[i], &tried);
    // %Y would also take the 01 of 01/02/03.
    if (!rest || tried.tm_year < 1000 - 1900) continue;
    *time = tried;
    return rest;
  }
  return NULL;
}

// As timegm, which takes a lock that all threads would wait for. Years start in March here, so that a leap
// day is their last.
static int64_t utc_seconds(const struct tm *time) {
  enum { MARCH = 2, DAYS_TO_1970 = 719469 };
  int64_t year = time->tm_year + 1900 - (time->tm_mon < MARCH), month = (time->tm_mon + 12 - MARCH) % 12;
  int64_t days = 365 * year + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + time->tm_mday;
  return (((days - DAYS_TO_1970) * 24 + time->tm_hour) * 60 + time->tm_min) * 60 + time->tm_sec -
         time->tm_gmtoff;
}

const char *time_parse(Span text, DateOrder order, double *seconds) {
  static const char *const dates[] = {"%Y-%m-%d", "%Y/%m/%d",  "%d.%m.%Y", "%d %b %Y",
                                      "%d-%b-%Y", "%b %d, %Y", "%b %d %Y", "%d-%b-%y"};
  static const char *const short_dates[][5] = {
      [DATES_DAY_FIRST] = {"%d/%m/%Y", "%d-%m-%Y", "%d/%m/%y", "%d-%m-%y", "%d.%m.%y"},
      [DATES_MONTH_FIRST] = {"%m/%d/%Y", "%m-%d-%Y", "%m/%d/%y", "%m-%d-%y", "%m.%d.%y"}};
  static const char *const clocks[] = {"T%H:%M:%S", "T%H:%M", " %I:%M:%S %p", " %I:%M %p", " %H:%M:%S",
                                       " %H:%M",    ""};
  static const char *const zones[] = {" %z", " UTC", ""};
  static const char refusal[] = "is neither seconds since 1970 nor an ISO date such as 2024-01-31";
  if (text.length == 0 || text.length > LONGEST_NUMBER) return refusal;
  bool is_iso = text.length >= strlen("2024-01-31") && text.bytes[4] == '-' && text.bytes[7] == '-';
  if (!is_iso && !number_parse(text, true, seconds)) return NULL;
  char copy[LONGEST_NUMBER + 1] = "";
  memcpy(copy, text.bytes, text.length);
  struct tm time = {0};
  const char *rest = parse_any(copy, dates, LENGTH(dates), &time);
  if (!rest && !date_needs_order(text)) return refusal;
  if (!rest && order == DATES_UNSAID)
    return "is ambiguous, as the day or the month may come first; give --date-order dmy or mdy";
  if (!rest && !(rest = parse_any(copy, short_dates[order], LENGTH(*short_dates), &time)))
    return order == DATES_DAY_FIRST ? "is no date with the day first; see --date-order"
                                    : "is no date with the month first; see --date-order";
  if (*rest) rest = parse_any(rest, clocks, LENGTH(clocks), &time);
  bool has_fraction = *rest == '.' && !strpbrk(rest, "eE");
  double fraction = has_fraction ? strtod(rest, (char **)&rest) : 0;
  if (*rest && *parse_any(rest, zones, LENGTH(zones), &time)) return refusal;
  *seconds = (double)utc_seconds(&time) + fraction;
  return NULL;
}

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
    for (int decimals = decimals_for(size, FLT_DIG, EXACT_DIGITS); decimals <= EXACT_DIGITS; decimals++) {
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
  __extension__ typedef unsigned __int128 Wide;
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
