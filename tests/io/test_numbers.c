#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "core/names.h"
#include "core/random.h"
#include "io/decimals.h"
#include "io/lines/dates.h"
#include "io/lines/numbers.h"
#include "support/harness.h"

static void writes_floats_that_read_back(void **state) {
  char text[NUMBER_TEXT_BYTES];
  for (uint32_t i = 0; i < 100000; i++) {
    float value = ldexpf((float)random_uniform(1, RANDOM_ORDER, i, 0) - 0.5F, (int)(i % 90) - 45);
    int length = float_format(value, text);
    assert_int_equal(length, strlen(text));
    assert_true(strtof(text, NULL) == value);
  }
  float_format(3.7F, text);
  assert_string_equal(text, "3.7");
  float_format(-0.001F, text);
  assert_string_equal(text, "-0.001");
}

// The fewest digits by printf, which rounds correctly.
static int shortest(double value, bool is_single) {
  char text[NUMBER_TEXT_BYTES];
  int digits = 1;
  for (; snprintf(text, sizeof text, "%.*g", digits, value); digits++)
    if ((is_single ? strtof(text, NULL) : strtod(text, NULL)) == value) break;
  return digits;
}

static int significant_digits(const char *text) {
  int count = 0, last = 0;
  for (text += strspn(text, "-0."); *text && *text != 'e'; text++)
    if (*text != '.' && (count++, *text != '0')) last = count;
  return last;
}

static void writes_the_fewest_digits(void **state) {
  char text[NUMBER_TEXT_BYTES];
  for (uint32_t i = 0; i < 30000; i++) {
    double random = random_uniform(3, RANDOM_ORDER, i, 0) - 0.5, power = ldexp(1, (int)(i % 71) - 20);
    const double kinds[] = {random * power, round(random * 1e5) / 1e3, nextafter(power, random * 1e30),
                            power};
    double value = kinds[i % LENGTH(kinds)];
    int length = double_format(value, text);
    assert_int_equal(length, strlen(text));
    assert_true(strtod(text, NULL) == value);
    if (value != floor(value)) assert_int_equal(significant_digits(text), shortest(value, false));
    float narrow = (float)value;
    float_format(narrow, text);
    if (narrow != floorf(narrow)) assert_int_equal(significant_digits(text), shortest(narrow, true));
    rounded_format(value, text);
    assert_true(fabs(strtod(text, NULL) - value) <= 6e-12 * fabs(value) && significant_digits(text) <= 12);
  }
  integer_format(INT64_MIN, text);
  assert_string_equal(text, "-9223372036854775808");
}

static void reads_dates_as_timegm_does(void **state) {
  for (uint32_t i = 0; i < 20000; i++) {
    time_t moment = (time_t)((random_uniform(4, RANDOM_ORDER, i, 0) - 0.4) * 3e10);
    char text[64];
    double seconds = 0;
    strftime(text, sizeof text, i % 2 ? "%FT%T+01:30" : "%d %b %Y %T", gmtime_r(&moment, &(struct tm){0}));
    assert_null(time_parse(span_of(text), DATES_UNSAID, &seconds));
    assert_int_equal((int64_t)seconds, moment - (i % 2 ? 5400 : 0));
  }
}

static void reads_decimals_as_strtod_does(void **state) {
  for (uint32_t i = 0; i < 100000; i++) {
    char text[64];
    double value = 0;
    snprintf(text, sizeof text, i % 3 ? "%.*f" : "%.*e", (int)(i % 19),
             ldexp(random_uniform(2, RANDOM_ORDER, i, 0) - 0.5, (int)(i % 47)));
    assert_null(number_parse(span_of(text), false, &value));
    assert_true(value == strtod(text, NULL));
  }
  // Exactly between two doubles, and next to that.
  static const char *const close[] = {"9007199254740993", "9007199254740993.001", "9007199254740992.999",
                                      "1.000000000000000111", "1.000000000000000112"};
  for (int i = 0; i < LENGTH(close); i++) {
    double value = 0;
    assert_null(number_parse(span_of(close[i]), false, &value));
    assert_true(value == strtod(close[i], NULL));
  }
  static const char *const bad[] = {"1e+", "1e+x",  "e+1", "1e+999", "",    "-",
                                    ".",   "1.2.3", "1 2", "1e",     "--1", "1,2,3"};
  for (int i = 0; i < LENGTH(bad); i++) assert_non_null(number_parse(span_of(bad[i]), true, &(double){0}));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(writes_floats_that_read_back), cmocka_unit_test(writes_the_fewest_digits),
      cmocka_unit_test(reads_dates_as_timegm_does), cmocka_unit_test(reads_decimals_as_strtod_does)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
