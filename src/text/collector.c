#include "text/collector.h"

#include <omp.h>

void row_sums_allocate(Arena *arena, int32_t words, int64_t room, RowSums *rows) {
  *rows = (RowSums){.offsets = NEW(arena, int64_t, smaller(words, PIECE_ROWS_LIMIT) + 1),
                    .columns = NEW(arena, int32_t, room),
                    .sums = NEW(arena, uint64_t, room)};
}

// A short row in a large vocabulary leaves most groups empty, so they are looked at so many at a time.
enum { GLANCE = 16 };

static int64_t groups_of(int32_t words) { return round_up(divide_up(words, 4096), GLANCE); }

static bool are_empty(const uint64_t groups[GLANCE]) {
  uint64_t any = 0;
  for (int i = 0; i < GLANCE; i++) any |= groups[i];
  return !any;
}
// Whole cache lines, so that threads share none.
static int64_t accumulator_size(int32_t words) {
  return round_up(words + (64 + 1) * groups_of(words) + 1, 8);
}

Status collector_create(Arena *arena, int32_t words, int64_t room, int64_t memory_bytes,
                        Collector *collector) {
  int64_t fitting = memory_bytes / (accumulator_size(words) * (int64_t)sizeof(uint64_t));
  *collector =
      (Collector){.words = words, .threads = (int)larger(1, smaller(fitting, omp_get_max_threads()))};
  collector->accumulators = NEW(arena, uint64_t, collector->threads * accumulator_size(words));
  row_sums_allocate(arena, words, room, &collector->draft);
  return arena_status(arena);
}

// Empties the accumulator, and returns how many entries it held.
static int64_t drain(const Accumulator *accumulator, int32_t words, int32_t *columns, uint64_t *sums) {
  int64_t count = 0;
  for (int64_t group = 0; group < groups_of(words); group++) {
    if (group % GLANCE == 0 && are_empty(accumulator->groups + group)) group += GLANCE - 1;
    if (!accumulator->groups[group]) continue;
    for (uint64_t members = accumulator->groups[group]; members; members &= members - 1) {
      int64_t member = group * 64 + __builtin_ctzll(members);
      for (uint64_t bits = accumulator->bits[member]; bits; bits &= bits - 1) {
        int64_t column = member * 64 + __builtin_ctzll(bits);
        columns[count] = (int32_t)column;
        sums[count++] = accumulator->sums[column];
        accumulator->sums[column] = 0;
      }
      accumulator->bits[member] = 0;
    }
    accumulator->groups[group] = 0;
  }
  return count;
}

void collector_run(const Collector *collector, const RowSums *rows, RowAdder *add, const void *context) {
  const RowSums *draft = &collector->draft;
  int32_t words = collector->words;
  int64_t *offsets = rows->offsets;
  offsets[0] = 0;
  for (int32_t i = 0; i < rows->rows; i++) draft->offsets[i + 1] = draft->offsets[i] + offsets[i + 1];
#pragma omp parallel num_threads(collector->threads)
  {
    uint64_t *own = collector->accumulators + omp_get_thread_num() * accumulator_size(words);
    Accumulator accumulator = {own, own + words, own + words + 64 * groups_of(words)};
#pragma omp for schedule(dynamic, rows_per_task(rows))
    for (int32_t i = 0; i < rows->rows; i++) {
      if (!offsets[i + 1]) continue;
      add(accumulator, i, context);
      offsets[i + 1] =
          drain(&accumulator, words, draft->columns + draft->offsets[i], draft->sums + draft->offsets[i]);
    }
#pragma omp single
    for (int32_t i = 0; i < rows->rows; i++) offsets[i + 1] += offsets[i];
#pragma omp for schedule(dynamic, rows_per_task(rows))
    for (int32_t i = 0; i < rows->rows; i++) {
      size_t count = offsets[i + 1] - offsets[i];
      if (!count) continue;
      memcpy(rows->columns + offsets[i], draft->columns + draft->offsets[i], count * sizeof *rows->columns);
      memcpy(rows->sums + offsets[i], draft->sums + draft->offsets[i], count * sizeof *rows->sums);
    }
  }
}
