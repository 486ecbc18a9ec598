#include "text/cooccur.h"

#include "core/worker.h"
#include "text/batches.h"
#include "text/runs.h"

// lcm(1..22) takes 28 bits, and leaves 36 for the count. Wider windows round their weights to its unit.
enum { WIDEST_EXACT_WINDOW = 22 };

__extension__ typedef unsigned __int128 Wide;

typedef struct {
  Job *job;
  int32_t words;
  int64_t room;
  Collector collector;
  Level levels[RUN_LEVELS];
  // One buffer is filled while the writer spills or delivers the other.
  RowSums buffers[2];
  int turn;
  Worker writer;
  Level *spilling;
  PairRows delivering;
  PairSink *sink;
  void *context;
  PairTotals *totals;
  Wide sum;
  Arena memory;
} Counter;

static void counter_close(Counter *counter) {
  worker_close(&counter->writer);
  for (int i = 0; i < RUN_LEVELS; i++) level_clear(&counter->levels[i]);
  arena_free(&counter->memory);
}

static int64_t unit_of(Window window) {
  int64_t unit = 1;
  for (int distance = 2;
       window.weight == WEIGHT_HARMONIC && distance <= smaller(window.width, WIDEST_EXACT_WINDOW); distance++)
    for (int64_t before = unit; unit % distance;) unit += before;
  return unit;
}

static Status shape_windows(Counter *counter, Window window, const Vocabulary *vocabulary,
                            Occurrences *shape) {
  uint64_t *weights = NEW(&counter->memory, uint64_t, window.width + 1), unit = counter->totals->unit,
           around = 0;
  TRY(arena_status(&counter->memory));
  for (int distance = 1; distance <= window.width; distance++) {
    weights[distance] = window.weight == WEIGHT_FLAT ? 1 : (unit + distance / 2) / distance;
    around += 2 * weights[distance];
  }
  for (int32_t word = 0; word < counter->words; word++)
    if ((Wide)vocabulary->counts[word] * around > UINT64_MAX)
      return REFUSE(
          "\"%s\" is too frequent for exact sums in so wide a window; use a narrower one, or --weight flat",
          name_text(&vocabulary->words, word));
  *shape = (Occurrences){.words = counter->words,
                         .weights = weights,
                         .collector = &counter->collector,
                         .left = window.context == CONTEXT_RIGHT ? 0 : window.width,
                         .right = window.context == CONTEXT_LEFT ? 0 : window.width};
  return NULL;
}

static RowSums *free_buffer(Counter *counter) { return &counter->buffers[counter->turn]; }

static Status write_run(void *context) {
  Counter *counter = context;
  return level_append(counter->spilling, &counter->buffers[!counter->turn]);
}

static Status spill(Counter *counter, Level *level) {
  TRY(worker_wait(&counter->writer));
  counter->spilling = level;
  counter->turn = !counter->turn;
  return worker_start(&counter->writer, write_run, counter);
}

static double weight_of(uint64_t sum, uint64_t unit) {
  uint64_t whole = sum >> 53 ? sum / unit : 0;
  return (double)whole + (double)(int64_t)(sum - whole * unit) / (double)unit;
}

static Status call_sink(void *context) {
  Counter *counter = context;
  return counter->sink(counter->context, &counter->delivering);
}

// The sums turn into weights where they are.
static Status deliver(Counter *counter) {
  enum { PARALLEL_ENTRIES = 1 << 16 };
  RowSums *rows = free_buffer(counter);
  int64_t count = rows->offsets[rows->rows];
  uint64_t high = 0, low = 0, unit = counter->totals->unit, *sums = rows->sums;
#pragma omp parallel for reduction(+ : high, low) if (count > PARALLEL_ENTRIES)
  for (int64_t i = 0; i < count; i++) {
    high += sums[i] >> 32;
    low += (uint32_t)sums[i];
    memcpy(&sums[i], &(double){weight_of(sums[i], unit)}, sizeof(double));
  }
  counter->sum += ((Wide)high << 32) + low;
  counter->totals->pairs += count;
  TRY(worker_wait(&counter->writer));
  counter->delivering =
      (PairRows){{rows->first, rows->rows, count, rows->offsets, .indices = rows->columns}, (double *)sums};
  counter->turn = !counter->turn;
  return counter->job->comm.size > 1 ? call_sink(counter)
                                     : worker_start(&counter->writer, call_sink, counter);
}

static Status end_run(Counter *counter, Level *level) {
  TRY(worker_wait(&counter->writer));
  level_end_run(level);
  return NULL;
}

// Each full level becomes one run of the next.
static Status fold_levels(Counter *counter) {
  for (Level *level = counter->levels; level->count == LEVEL_RUNS; level++) {
    SCOPED_MERGE Merge merge = {0};
    Comm alone = {.size = 1};
    TRY(merge_open(&merge, &alone, level, 1, &counter->collector, counter->room));
    while (merge.next_row < counter->words) {
      TRY(merge_step(&merge, free_buffer(counter)));
      TRY(spill(counter, level + 1));
    }
    TRY(end_run(counter, level + 1));
    counter->totals->spilled_bytes += spool_spilled(&level->spool);
    level_clear(level);
  }
  return NULL;
}

// A single batch on a single rank is the result, and makes no run.
static Status count_batches(Counter *counter, KeptTokens *kept, Occurrences shape, int64_t batch_tokens,
                            bool *delivered) {
  SCOPED_BATCHES Batches batches = {0};
  TRY(batches_open(&batches, counter->job, kept, shape, batch_tokens, counter->room));
  SCOPED_PROGRESS Progress progress = job_progress(counter->job, "pairs", "tokens", batches.total);
  // No rows yet, so that the sink can begin its file while the batch is loaded.
  if (counter->job->comm.size == 1 && batches.total < batches.room) TRY(deliver(counter));
  do {
    int64_t before = batches.read;
    TRY(batches_load(&batches));
    *delivered = counter->job->comm.size == 1 && before == 0 && batches.read == batches.total;
    while (batches.next_row < counter->words) {
      TRY(batches_sum(&batches, free_buffer(counter)));
      TRY(*delivered ? deliver(counter) : spill(counter, counter->levels));
      progress_update(
          &progress,
          before + (batches.read - before) * batches.starts[batches.next_row] / batches.occurrences.count,
          "");
    }
    if (*delivered) break;
    counter->totals->runs++;
    TRY(end_run(counter, counter->levels));
    TRY(fold_levels(counter));
  } while (batches.read < batches.total);
  return NULL;
}

static Status merge_runs(Counter *counter) {
  SCOPED_MERGE Merge merge = {0};
  job_phase(counter->job, "merge");
  for (int i = 0; i < RUN_LEVELS; i++)
    counter->totals->spilled_bytes += spool_spilled(&counter->levels[i].spool);
  TRY(merge_open(&merge, &counter->job->comm, counter->levels, RUN_LEVELS, &counter->collector,
                 counter->room));
  SCOPED_PROGRESS Progress progress = job_progress(counter->job, "merging", "words", counter->words);
  do {
    TRY(merge_step(&merge, free_buffer(counter)));
    TRY(deliver(counter));
    progress_update(&progress, merge.next_row, "");
  } while (merge.next_row < counter->words);
  return NULL;
}

static Status add_up(Counter *counter) {
  PairTotals *totals = counter->totals;
  int64_t parts[] = {totals->pairs, totals->runs, totals->spilled_bytes,
                     (int64_t)(counter->sum / totals->unit), (int64_t)(counter->sum % totals->unit)};
  TRY(comm_reduce_integers(&counter->job->comm, parts, LENGTH(parts), COMM_SUM));
  int64_t whole = parts[3] + parts[4] / totals->unit, rest = parts[4] % totals->unit;
  *totals = (PairTotals){parts[0], (double)whole + (double)rest / (double)totals->unit, totals->unit,
                         parts[1], parts[2]};
  return NULL;
}

Status cooccur_count(Job *job, const TextSettings *settings, Window window, const Vocabulary *vocabulary,
                     KeptTokens *kept, PairSink *sink, void *context, PairTotals *totals) {
  int32_t words = vocabulary->words.count;
  __attribute__((cleanup(counter_close)))
  Counter counter = {job, words, .sink = sink, .context = context, .totals = totals};
  *totals = (PairTotals){.unit = unit_of(window), .spilled_bytes = spool_spilled(&kept->spool)};
  Budget budget;
  Occurrences shape = {0};
  job_phase(job, "pairs");
  TRY(budget_make(job, settings, &budget));
  TRY(shape_windows(&counter, window, vocabulary, &shape));
  // A piece holds at least one whole row.
  counter.room =
      larger(words, smaller(budget.piece_entries, vocabulary->tokens * (shape.left + shape.right)));
  for (int i = 0; i < RUN_LEVELS; i++)
    counter.levels[i] = level_make(settings->scratch, i ? 0 : budget.run_bytes, words);
  for (int i = 0; i < LENGTH(counter.buffers); i++)
    row_sums_allocate(&counter.memory, words, counter.room, &counter.buffers[i]);
  TRY(collector_create(&counter.memory, words, counter.room, budget.accumulator_bytes, &counter.collector));
  bool delivered = false;
  if (words) TRY(count_batches(&counter, kept, shape, budget.batch_tokens, &delivered));
  kept_tokens_free(kept);
  if (!delivered) TRY(merge_runs(&counter));
  TRY(worker_wait(&counter.writer));
  return add_up(&counter);
}
