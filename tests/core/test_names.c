#include <stdio.h>
#include <stdlib.h>

#include "core/name_table.h"
#include "core/random.h"
#include "support/harness.h"

// Small numbers, large numbers and words, with repeats.
static Names random_names(Arena *arena, uint64_t seed, int count) {
  static const char *const prefixes[] = {"", "9999999", "0", "w"};
  Span *spans = NEW(arena, Span, count);
  for (int i = 0; i < count; i++) {
    uint64_t bits = random_bits(seed, RANDOM_ORDER, i, 0);
    char *text = NEW(arena, char, 32);
    snprintf(text, 32, "%s%d", prefixes[bits % 4], (int)((bits >> 2) % 1500));
    spans[i] = span_of(text);
  }
  Names names;
  assert_ok(names_from_spans(arena, spans, count, &names));
  return names;
}

static int32_t place_of(const Names *names, Span name) {
  int32_t place = 0;
  while (place < names->count && !spans_equal(name_span(names, place), name)) place++;
  return place;
}

static void assert_matches(Arena *arena, const Names *names, const Names *known) {
  int32_t *numbers = NULL;
  assert_ok(names_match(arena, names, known, &numbers));
  for (int32_t i = 0, next = known->count; i < names->count; i++) {
    if (place_of(known, name_span(names, i)) == known->count)
      assert_int_equal(numbers[i], next++);
    else
      assert_string_equal(name_text(known, numbers[i]), name_text(names, i));
  }
}

static void unites_and_matches_like_a_plain_search(void **state) {
  static const int sizes[] = {0, 1, 2, 40, 2500};
  for (int i = 0; i < LENGTH(sizes) * LENGTH(sizes); i++) {
    SCOPED Arena arena = {0};
    Names lists[2] = {random_names(&arena, i, sizes[i / LENGTH(sizes)]),
                      random_names(&arena, 99 + i, sizes[i % LENGTH(sizes)])};
    Names ordered[2], hashed, merged;
    for (int k = 0; k < 2; k++) assert_ok(names_unite(&arena, &lists[k], &(Names){0}, &ordered[k]));
    assert_ok(names_unite(&arena, &lists[0], &lists[1], &hashed));
    assert_ok(names_unite(&arena, &ordered[0], &ordered[1], &merged));
    assert_int_equal(hashed.count, merged.count);
    assert_memory_equal(hashed.bytes, merged.bytes, hashed.offsets[hashed.count]);
    for (int32_t k = 1; k < merged.count; k++)
      assert_true(name_compare(name_span(&merged, k - 1), name_span(&merged, k)) < 0);
    for (int32_t k = 0; k < lists[0].count; k++)
      assert_true(place_of(&merged, name_span(&lists[0], k)) < merged.count);
    assert_matches(&arena, &lists[0], &lists[1]);
    assert_matches(&arena, &lists[0], &ordered[1]);
    assert_matches(&arena, &ordered[0], &ordered[1]);
  }
}

static void orders_numbers_by_value_before_words(void **state) {
  static const char *const rising[] = {"0", "9",  "10",       "16777215",
                                       "a", "07", "16777216", "1000000000000000000"};
  for (int i = 1; i < LENGTH(rising); i++)
    assert_true(name_compare(span_of(rising[i - 1]), span_of(rising[i])) < 0);
}

static int compare_spans(const void *a, const void *b) {
  return name_compare(*(const Span *)a, *(const Span *)b);
}

// Enough names for the sort to split its work, which tie for any number of bytes, up to all but the last.
static void numbers_many_names_as_a_plain_sort_does(void **state) {
  enum { COUNT = 120000 };
  static const int shared_bytes[] = {0, 0, 1, 5, 6, 7, 13, 14, 15, 30};
  SCOPED Arena arena = {0};
  SCOPED_TABLE NameTable *table = NULL;
  Span *spans = NEW(&arena, Span, COUNT);
  char *stem = memset(NEW(&arena, char, NAME_BYTES_LIMIT), 'x', NAME_BYTES_LIMIT - 1);
  for (int i = 0; i < COUNT; i++) {
    uint64_t bits = random_bits(7, RANDOM_ORDER, i, 0);
    int shared = shared_bytes[bits % LENGTH(shared_bytes)], number = 16760000 + (int)((bits >> 8) % 60000);
    spans[i] =
        span_of(i < 40 ? arena_format(&arena, "%s%c", stem, 'z' - i)
                       : arena_format(&arena, "%.*s%d%s", shared, stem, number, bits >> 61 ? "" : "é"));
  }
  Names names, listed;
  int32_t *codes = NEW(&arena, int32_t, COUNT), distinct = 0;
  assert_ok(names_from_spans(&arena, spans, COUNT, &names));
  assert_ok(name_table_create(&table));
  assert_ok(name_table_add_all(table, &names, codes));
  assert_ok(name_table_number(table, &arena, &listed, codes, COUNT));
  for (int i = 0; i < COUNT; i++) assert_string_equal(name_text(&listed, codes[i]), spans[i].bytes);
  qsort(spans, COUNT, sizeof *spans, compare_spans);
  for (int i = 0; i < COUNT; i++)
    if (i == 0 || !spans_equal(spans[i], spans[i - 1]))
      assert_string_equal(name_text(&listed, distinct++), spans[i].bytes);
  assert_int_equal(listed.count, distinct);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(unites_and_matches_like_a_plain_search),
                                     cmocka_unit_test(numbers_many_names_as_a_plain_sort_does),
                                     cmocka_unit_test(orders_numbers_by_value_before_words)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
