#include <math.h>
#include <stdlib.h>

#include "core/search.h"
#include "support/harness.h"

enum { QUERIES = 150, SERVED = 140, CANDIDATES = 333 };

static int falling(const void *a, const void *b) {
  return (*(const double *)a < *(const double *)b) - (*(const double *)a > *(const double *)b);
}

static void check_list(Bench *bench, const Ranked *list, int top, double scores[CANDIDATES],
                       double tolerance) {
  double sorted[CANDIDATES];
  for (int i = 0; i < CANDIDATES; i++) sorted[i] = scores[i];
  qsort(sorted, CANDIDATES, sizeof *sorted, falling);
  for (int place = 0; place < top; place++) {
    assert_int_equal(list[place].index == NOTHING_RANKED, sorted[place] == -INFINITY);
    if (list[place].index == NOTHING_RANKED) continue;
    assert_near(bench, list[place].score, sorted[place], tolerance);
    assert_near(bench, list[place].score, scores[list[place].index], tolerance);
    if (place > 0) assert_true(ranks_below(list[place], list[place - 1]));
  }
}

static void check_search(Bench *bench, int width, int top, bool by_cosine, double size) {
  Mirrored queries = random_vectors(bench, QUERIES, width, size, 0),
           candidates = random_vectors(bench, CANDIDATES, width, size, 0);
  int lengths[QUERIES - 1];
  int32_t numbers[SERVED];
  float offsets[CANDIDATES];
  double unit = by_cosine ? 1 : size * size;
  for (int i = 0; i < LENGTH(lengths); i++) lengths[i] = i % 10 == 0 ? CANDIDATES - i / 10 : i % 70;
  for (int i = 0; i < SERVED; i++) numbers[i] = 1 + i * 37 % (QUERIES - 1);
  for (int i = 0; i < CANDIDATES; i++)
    offsets[i] = i % 11 == 5 ? -INFINITY : (float)uniform(bench, 0, 0.1 * unit);
  Sparse excluded = random_rows(bench, 1, lengths, LENGTH(lengths), CANDIDATES);
  Search search = {bench->precision,  queries.device,
                   candidates.device, device_view(&bench->memory, offsets, CANDIDATES, sizeof *offsets),
                   by_cosine,         .top = top};
  assert_ok(matrix_place(&bench->memory, &excluded, &search.excluded));
  Ranked *results = NULL;
  assert_ok(search_run(bench->device, &bench->host, search, numbers, SERVED, &results, &(double){0}));

  for (int64_t i = 0; i < SERVED; i++) {
    double scores[CANDIDATES];
    int32_t query = numbers[i];
    for (int j = 0; j < CANDIDATES; j++) {
      double squares = by_cosine ? product_of(&queries, query, &queries, query) *
                                       product_of(&candidates, j, &candidates, j)
                                 : 1;
      scores[j] = product_of(&queries, query, &candidates, j) / sqrt(squares) + offsets[j];
    }
    for (int64_t at = excluded.offsets[query - 1]; at < excluded.offsets[query]; at++)
      scores[excluded.indices[at]] = -INFINITY;
    check_list(bench, results + i * top, top, scores, 4e-6 * unit);
  }
}

static void check_searches(Bench *bench, int width) {
  check_search(bench, width, 1, false, 1e-6);
  check_search(bench, width, 10, false, 1e6);
  check_search(bench, width, 7, true, 1e-3);
  check_search(bench, width, CANDIDATES, false, 1);
}

static void finds_what_brute_force_finds(void **state) {
  on_every_backend_and_opencl(check_searches, (const int[]){1, 17, 128, 0});
}

static void check_ties(Bench *bench, int width) {
  enum { TOP = 70 };
  Mirrored zeros = random_vectors(bench, CANDIDATES, width, 0, 0);
  Search search = {bench->precision, zeros.device, zeros.device, NEW(&bench->memory, float, CANDIDATES), true,
                   .top = TOP};
  Ranked *results = NULL;
  assert_ok(search_run(bench->device, &bench->host, search, &(int32_t){4}, 1, &results, &(double){0}));
  for (int place = 0; place < TOP; place++) {
    assert_int_equal(results[place].index, place);
    assert_near(bench, results[place].score, 0, 0);
  }
}

static void breaks_ties_by_index(void **state) {
  on_every_backend_and_opencl(check_ties, (const int[]){5, 0});
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(finds_what_brute_force_finds),
                                     cmocka_unit_test(breaks_ties_by_index)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
