#include <omp.h>

#include "comm/partition.h"
#include "core/random.h"
#include "support/harness.h"

enum { FIRST_ROW = 4, ROWS = 23, COLUMNS = 700, COLUMN_STEP = 100003 };

static void check_sorting(uint64_t seed, int64_t count, RepeatRule rule) {
  SCOPED Arena arena = {0};
  Entries entries = {count, NEW(&arena, int32_t, count), NEW(&arena, int32_t, count),
                     NEW(&arena, float, count), NEW(&arena, double, count)};
  struct {
    float value;
    double time;
  }(*expected)[COLUMNS] = arena_allocate(&arena, ROWS, sizeof *expected);
  int64_t distinct = 0;
  for (int64_t i = 0; i < count; i++) {
    uint64_t bits = random_bits(seed, RANDOM_ORDER, i, 0);
    int row = (int)(bits % ROWS * (bits / ROWS % ROWS) / ROWS), column = (int)((bits >> 32) % COLUMNS);
    entries_put(&entries, i,
                &(Entries){1, &(int32_t){FIRST_ROW + row}, &(int32_t){column * COLUMN_STEP},
                           &(float){(float)(1 + i % 9)}, &(double){(double)i}},
                0);
    distinct += expected[row][column].value == 0;
    expected[row][column].value = entries.values[i] + (rule == REPEATS_SUM ? expected[row][column].value : 0);
    expected[row][column].time = (double)i;
  }
  Sparse matrix;
  assert_ok(sparse_from_entries(&arena, entries, FIRST_ROW, ROWS, &matrix));
  assert_ok(sparse_merge_repeats(&arena, &matrix, rule, NULL));
  assert_int_equal(matrix.count, distinct);
  for (int row = 0; row < ROWS; row++)
    for (int64_t at = matrix.offsets[row]; at < matrix.offsets[row + 1]; at++) {
      assert_true(at == matrix.offsets[row] || matrix.indices[at - 1] < matrix.indices[at]);
      assert_true(matrix.values[at] == expected[row][matrix.indices[at] / COLUMN_STEP].value);
      assert_true(matrix.times[at] == expected[row][matrix.indices[at] / COLUMN_STEP].time);
    }
}

static void sorts_and_merges_like_a_dense_table(void **state) {
  for (int seed = 0; seed < 16; seed++) {
    omp_set_num_threads(1 + seed % 5);
    check_sorting(seed, (1 << seed) - 1, seed % 2 ? REPEATS_SUM : REPEATS_LAST);
  }
}

static void balances_by_weight(void **state) {
  const int64_t weights[] = {100, 1, 1, 1, 1, 0, 2, 2}, expected[] = {0, 1, 5, 8};
  int64_t bounds[12];
  bounds_balance(weights, 0, LENGTH(weights), 3, bounds);
  assert_memory_equal(bounds, expected, sizeof expected);
  bounds_balance(weights, 6, LENGTH(weights), 11, bounds);
  for (int part = 0; part <= 11; part++) assert_int_equal(bounds[part], smaller(6 + part, 8));
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(sorts_and_merges_like_a_dense_table),
                                     cmocka_unit_test(balances_by_weight)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
