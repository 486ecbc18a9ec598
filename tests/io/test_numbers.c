#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/names.h"
#include "core/random.h"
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

static void reads_decimals_as_strtod_does(void **state) {
  for (uint32_t i = 0; i < 100000; i++) {
    char text[64];
    double value = 0;
    snprintf(text, sizeof text, "%.*f", (int)(i % 19),
             ldexp(random_uniform(2, RANDOM_ORDER, i, 0) - 0.5, (int)(i % 47)));
    assert_null(number_parse(span_of(text), false, &value));
    assert_true(value == strtod(text, NULL));
  }
  static const char *const bad[] = {"", "-", ".", "1.2.3", "1 2", "1e", "--1", "1,2,3"};
  for (int i = 0; i < LENGTH(bad); i++) assert_non_null(number_parse(span_of(bad[i]), true, &(double){0}));
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(writes_floats_that_read_back),
                                     cmocka_unit_test(reads_decimals_as_strtod_does)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
