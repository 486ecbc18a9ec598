// Only integers and correctly rounded arithmetic are used, and the build keeps the compiler from fusing
// operations here, so that the bytes are the same on any machine.
#include "io/workload.h"

#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

enum { ITEMS = 17770, RANK = 16, PRODUCTS = 20000, PATTERNS = 10000, QUESTIONS = 68, WORDS = 4000000 };
enum { BLOCK_LINES = 2048 };

typedef struct {
  uint64_t seed;
  double popularity[ITEMS], item_factors[ITEMS][RANK];
} World;

static uint64_t mix(uint64_t x) {
  x = (x ^ x >> 32) * 0xd6e8feb86659fd93U;
  x = (x ^ x >> 32) * 0xd6e8feb86659fd93U;
  return x ^ x >> 32;
}

// Every random number is a function of (stream, a, b), so lines can be made in any order.
static uint64_t bits(const World *world, int stream, uint64_t a, uint64_t b) {
  return mix(mix((world->seed * 64 + stream) * 0x9e3779b97f4a7c15U + a) + b);
}
static double uniform(const World *world, int stream, uint64_t a, uint64_t b) {
  return (double)(bits(world, stream, a, b) >> 11) * 0x1p-53;
}
static double normal(const World *world, int stream, uint64_t a, uint64_t b) {
  uint64_t x = bits(world, stream, a, b);
  return ((double)((x & 0xffff) + (x >> 16 & 0xffff) + (x >> 32 & 0xffff) + (x >> 48)) - 131070.0) / 37837.0;
}
static double exponential_of(double x) {
  double y = 1 + x / 1024;
  for (int i = 0; i < 10; i++) y *= y;
  return y;
}
// A rank below count, drawn with probability close to 1 / (rank + offset).
static long zipf(double u, double log_span, double offset, long count) {
  long rank = (long)(offset * exponential_of(u * log_span) - offset);
  return rank < count ? rank : count - 1;
}

// Stars from a planted low-rank model, with the Netflix Prize's shape and skew.
static void write_user(const World *world, FILE *out, long user, int held_out) {
  double activity = exponential_of(1.4 * normal(world, 0, user, 0)), taste[RANK];
  for (int k = 0; k < RANK; k++) taste[k] = normal(world, 1, user, k) / (k + 3);
  for (int item = 0; item < ITEMS; item++) {
    double odds = activity * world->popularity[item];
    if (uniform(world, 2, user, item) * (1 + odds) >= odds) continue;
    if ((uniform(world, 3, user, item) < 0.014) != held_out) continue;
    double score = 3.6 + 0.4 * normal(world, 4, user, 0) + 0.4 * normal(world, 5, item, 0) +
                   0.75 * normal(world, 6, user, item);
    for (int k = 0; k < RANK; k++) score += taste[k] * world->item_factors[item][k];
    fprintf(out, "%ld %d %d\n", user + 1, item + 1, score < 1 ? 1 : score > 5 ? 5 : (int)(score + 0.5));
  }
}
static void write_train(const World *world, FILE *out, long user) { write_user(world, out, user, 0); }
static void write_test(const World *world, FILE *out, long user) { write_user(world, out, user, 1); }

// A few overlapping patterns with some products dropped, as in the IBM Quest generator.
static void write_basket(const World *world, FILE *out, long basket) {
  long products[64];
  int size = 0, picks = 1 + bits(world, 7, basket, 0) % 6;
  for (int pick = 0; pick < picks; pick++) {
    long pattern = zipf(uniform(world, 8, basket, pick), 4.6, 100, PATTERNS);
    int length = 1 + bits(world, 9, pattern, 0) % 10;
    for (int i = 0; i < length; i++) {
      if (i > 0 && uniform(world, 10, basket, pick * 16 + i) < 0.3) continue;
      long product = zipf(uniform(world, 11, pattern, i), 6.0, 50, PRODUCTS);
      int seen = 0;
      while (seen < size && products[seen] != product) seen++;
      if (seen == size) products[size++] = product;
    }
  }
  for (int i = 0; i < size; i++) fprintf(out, "%ld%c", products[i], i + 1 < size ? ' ' : '\n');
}

// One answer per question, most of them the usual one for the person's group: dense, like a census.
static void write_survey(const World *world, FILE *out, long person) {
  long group = zipf(uniform(world, 12, person, 0), 3.0, 2, 32);
  for (int question = 0; question < QUESTIONS; question++) {
    int choices = 2 + bits(world, 13, question, 0) % 8;
    int usual = uniform(world, 14, group, question) < 0.75 ? 0 : bits(world, 15, group, question) % choices;
    int strays = uniform(world, 16, person, question) < 0.02 + 0.4 * uniform(world, 17, question, 0);
    int answer = strays ? (int)(bits(world, 18, person, question) % choices) : usual;
    fprintf(out, "%d%c", question * 10 + answer, question + 1 < QUESTIONS ? ' ' : '\n');
  }
}

// Zipf-distributed words; half of them are one of the few favourite successors of the word before.
static void write_sentence(const World *world, FILE *out, long line) {
  int length = 5 + bits(world, 19, line, 0) % 41;
  long word = 0;
  for (int i = 0; i < length; i++) {
    int follows = i > 0 && bits(world, 20, line, i) % 2;
    double u = follows ? uniform(world, 21, word, bits(world, 22, line, i) % 8) : uniform(world, 23, line, i);
    word = zipf(u * u * u * u * u * u * 0.3 + u * 0.7, 14.6, 2, WORDS);
    for (long rest = word + 26; rest > 0; rest /= 26) putc_unlocked('a' + rest % 26, out);
    for (int pad = word < 50 ? 0 : bits(world, 24, word, 0) % 6; pad > 0; pad--)
      putc_unlocked('a' + bits(world, 25, word, pad) % 26, out);
    putc_unlocked(i + 1 < length ? ' ' : '\n', out);
  }
}

static void populate(World *world, uint64_t seed) {
  world->seed = seed;
  for (int item = 0; item < ITEMS; item++) {
    double place = 1 + uniform(world, 26, item, 0) * ITEMS / 600;
    world->popularity[item] = 0.2205 / (place * place * (1 + place / 40));
    for (int k = 0; k < RANK; k++) world->item_factors[item][k] = normal(world, 27, item, k);
  }
}

static Status write_block(const World *world, Workload workload, int64_t first, int64_t end, char **text,
                          size_t *size) {
  static void (*const writers[])(const World *, FILE *, long) = {write_train, write_test, write_basket,
                                                                 write_survey, write_sentence};
  FILE *block = open_memstream(text, size);
  if (!block) return FAIL("out of host memory");
  for (int64_t line = first; line < end; line++) writers[workload](world, block, line);
  bool failed = ferror(block);
  return fclose(block) != 0 || failed ? FAIL("out of host memory") : NULL;
}

Status workload_write(const Writer *writer, Workload workload, int64_t lines, uint64_t seed) {
  SCOPED Arena scratch = {0};
  World *world = NEW(&scratch, World, 1);
  TRY(arena_status(&scratch));
  populate(world, seed);
  Status status = NULL;
  int64_t round_lines = 8 * (int64_t)BLOCK_LINES * omp_get_max_threads();
  for (int64_t round = 0; round < lines && !status; round += round_lines) {
#pragma omp parallel for ordered schedule(dynamic)
    for (int64_t first = round; first < smaller(lines, round + round_lines); first += BLOCK_LINES) {
      char *text = NULL;
      size_t size = 0;
      Status made = write_block(world, workload, first, smaller(lines, first + BLOCK_LINES), &text, &size);
#pragma omp ordered
      if (!(status = status_first(status, made))) status = writer_append(writer, (Span){text, size});
      free(text);
    }
  }
  return status;
}
