#include <math.h>
#include <stdio.h>

#include "io/lines/feed.h"
#include "support/harness.h"
#include "text/forms.h"
#include "text/merge.h"

enum { WORDS = 1500, TOKENS = 8000, WORD_ROOM = 32 };

// Short and long words, the long ones alike in their first cell and in length.
static int spell(int word, char *text) {
  return sprintf(text, word % 2 ? "%d" : "same_beginning_%05d", word);
}

// `hash_bits` of the hash are left, so with few of them nearly all words collide. The table starts too small.
static void check_table(Bench *bench, int hash_bits) {
  if (bench->precision != PRECISION_SINGLE) return;
  Device *device = bench->device;
  int64_t room = TOKENS * WORD_ROOM + 2 * FEED_MARGIN, expected[WORDS] = {0};
  char *text = memset(NEW(&bench->host, char, room), ' ', room), *end = text + FEED_MARGIN;
  int chosen[TOKENS];
  for (int i = 0; i < TOKENS; i++) {
    expected[chosen[i] = (int)(WORDS * uniform(bench, 0, 1) * uniform(bench, 0, 1))]++;
    end += spell(chosen[i], end);
    *end++ = ' ';
  }
  uint8_t *kinds = NULL;
  assert_ok(character_kinds(&bench->host, TOKENS_SPACES, &kinds));
  Cut cut = {.text = (uint8_t *)device_view(&bench->memory, text, room, 1) + FEED_MARGIN,
             .kinds = device_view(&bench->memory, kinds, CODE_POINTS, 1),
             .bytes = (int32_t)(end - text - FEED_MARGIN),
             .tokens = poisoned(bench, room * sizeof(int32_t)),
             .tally = poisoned(bench, sizeof(CutTally))};
  assert_ok(lexicon_create(&bench->memory, 1, 1, &cut.table));
  cut.table.ignored_hash_bits = hash_bits < 64 ? ~(uint64_t)0 << hash_bits : 0;
  int cuts = 0;
  for (bool overflowed = true; overflowed; cuts++) {
    text_kernels(device)->cut(device, &cut);
    assert_ok(lexicon_grow(&bench->memory, &cut.table, &overflowed));
  }
  assert_true(cuts > 2);
  assert_int_equal(((CutTally *)from_device(bench, cut.tally, sizeof(CutTally)))->tokens, TOKENS);

  // The first word's count is about to pass 32 bits.
  int32_t *tokens = from_device(bench, cut.tokens, TOKENS * sizeof *tokens);
  device_upload(device, cut.table.counts, tokens[0] * sizeof(uint64_t), &(uint64_t){UINT32_MAX},
                sizeof(uint64_t));
  expected[chosen[0]] += UINT32_MAX;
  text_kernels(device)->count_words(device, &cut.table, cut.tokens, TOKENS);
  WordList list;
  assert_ok(lexicon_list(device, &bench->host, &cut.table, &list));
  for (int i = 0; i < TOKENS; i++) {
    char word[WORD_ROOM];
    assert_in_range(tokens[i], 0, list.count - 1);
    assert_int_equal(list.words[tokens[i]].length, spell(chosen[i], word));
    assert_memory_equal(list.words[tokens[i]].bytes, word, list.words[tokens[i]].length);
    assert_int_equal(list.counts[tokens[i]], expected[chosen[i]]);
  }
}

static void equal_hashes_stay_apart_as_the_table_grows(void **state) {
  on_every_backend(check_table, (int[]){1, 6, 64, 0});
}

static uint64_t *reference_sums(Bench *bench, const Occurrences *host) {
  uint64_t *sums = NEW(&bench->host, uint64_t, (int64_t)host->words * host->words);
  for (int later = 0; later < host->count; later++) {
    if (host->tokens[later] & ECHO) continue;
    for (int distance = 1; host->tokens[later - distance] != DOCUMENT_END && distance <= host->left;
         distance++) {
      int64_t a = host->tokens[later], b = token_word(host->tokens[later - distance]);
      sums[a * host->words + b] += host->weights[distance];
      if (distance <= host->right) sums[b * host->words + a] += host->weights[distance];
    }
  }
  return sums;
}

static void check_rows(const RowSums *rows, int32_t words, const uint64_t *expected, uint64_t times) {
  int64_t at = 0;
  assert_int_equal(rows->offsets[0], 0);
  for (int32_t i = 0; i < rows->rows; i++) {
    for (int32_t column = 0; column < words; column++) {
      uint64_t sum = expected[(int64_t)(rows->first + i) * words + column];
      if (!sum) continue;
      assert_int_equal(rows->columns[at], column);
      assert_int_equal(rows->sums[at++], times * sum);
    }
    assert_int_equal(rows->offsets[i + 1], at);
  }
}

// The sums need more than 53 bits, in the kernels and through two runs and their merge.
static void check_pairs(Bench *bench, int words) {
  if (bench->precision != PRECISION_SINGLE) return;
  enum { WIDTH = 4 };
  Device *device = bench->device;
  const uint64_t weights[WIDTH + 1] = {0, ((uint64_t)1 << 47) + 1, 1 << 20, 128, 1};
  int32_t *tokens = NEW(&bench->host, int32_t, TOKENS);
  for (int i = 0; i < TOKENS; i++)
    tokens[i] = i == 0 || i == TOKENS - 1 || (i > 2 * WIDTH && uniform(bench, 0, 1) < 0.1)
                    ? DOCUMENT_END
                    : (int32_t)(pow(words + 1, uniform(bench, 0, 1)) - 1) | (i <= WIDTH ? ECHO : 0);
  Collector collector;
  int64_t room = (int64_t)words * words;
  assert_ok(collector_create(&bench->host, words, room, INT32_MAX, &collector));
  Occurrences host = {tokens, TOKENS, words, .left = WIDTH, .right = WIDTH - 1, weights, &collector},
              placed = host;
  placed.tokens = device_view(&bench->memory, tokens, TOKENS, sizeof *tokens);
  placed.weights = device_view(&bench->memory, weights, WIDTH + 1, sizeof *weights);
  placed.starts = poisoned(bench, (words + 1) * sizeof(int64_t));
  placed.positions = poisoned(bench, TOKENS * sizeof(int32_t));
  text_kernels(device)->locate(device, &placed);
  const int32_t *starts = from_device(bench, placed.starts, (words + 1) * sizeof *starts);
  const uint64_t *expected = reference_sums(bench, &host);

  Comm alone = {.size = 1};
  Shelves shelves;
  Run runs[2];
  Buffer records = {0};
  assert_ok(shelves_open(&shelves, &alone, NULL, P_tmpdir, 0, 1000));
  RowSums piece, rows;
  row_sums_allocate(&bench->memory, words, room, &piece);
  for (int run = 0; run < LENGTH(runs); run++) {
    runs[run] = (Run){.records = shelves_end(&shelves, SHELF_RUNS)};
    for (piece.first = 0; piece.first < words; piece.first += piece.rows) {
      piece.rows = (int32_t)smaller(words - piece.first, 1 + run + piece.first);
      text_kernels(device)->sum_rows(device, &placed, starts[piece.first], starts[piece.first + piece.rows],
                                     &piece);
      rows = (RowSums){piece.first, piece.rows,
                       .offsets = from_device(bench, piece.offsets, (piece.rows + 1) * sizeof(int64_t))};
      rows.columns = from_device(bench, piece.columns, rows.offsets[rows.rows] * sizeof(int32_t));
      rows.sums = from_device(bench, piece.sums, rows.offsets[rows.rows] * sizeof(uint64_t));
      check_rows(&rows, words, expected, 1);
      records.length = 0;
      assert_ok(records_append(&records, &rows));
      assert_ok(shelves_append(&shelves, &runs[run].records, records.bytes, records.length));
    }
  }
  int64_t *counts = NEW(&bench->host, int64_t, words);
  for (int word = 0; word < words; word++) counts[word] = LENGTH(runs) * (starts[word + 1] - starts[word]);
  SCOPED_MERGE Merge merge = {&alone, &shelves,      runs, LENGTH(runs), .collector = &collector,
                              counts, 2 * WIDTH - 1, words};
  row_sums_allocate(&bench->host, words, words, &rows);
  assert_ok(merge_open(&merge));
  while (merge.next_row < words) {
    assert_ok(merge_step(&merge, &rows));
    check_rows(&rows, words, expected, 2);
  }
  buffer_free(&records);
  shelves_close(&shelves);
}

static void wide_sums_stay_exact(void **state) { on_every_backend(check_pairs, (int[]){1, 70, 2500, 0}); }

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(equal_hashes_stay_apart_as_the_table_grows),
                                     cmocka_unit_test(wide_sums_stay_exact)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
