#include "text/cooccur.h"

#include "core/integers.h"
#include "core/worker.h"
#include "io/checkpoint/records.h"
#include "text/merge.h"

// lcm(1..22) takes 28 bits, and leaves 36 for the count. Wider windows round their weights to its unit.
enum { WIDEST_EXACT_WINDOW = 22 };

// So many runs of a level are folded into one of the next, which bounds what a merge holds at a time.
enum { LEVEL_RUNS = 64 };

// A rank's share of the totals.
typedef struct {
  Wide sum;
  int64_t pairs, runs, spilled_bytes;
  int64_t next_row;  // To be delivered; the same on all ranks.
} Tally;

// What a rank has yet to turn into rows.
typedef struct Backlog {
  Tally tally;
  Run *runs;
  Task *tasks;
  int64_t run_count, task_count;
} Backlog;

typedef struct {
  Job *job;
  const TextSettings *settings;
  const Vocabulary *vocabulary;
  KeptTokens *kept;
  int32_t words;
  int64_t unit, reach, room;
  Collector collector;
  Batches batches;
  // Those of earlier runs of the job, then this one's by falling level, and last the one that is being
  // written.
  Run *runs;
  int64_t inherited_count, run_count;
  bool is_writing, is_folding;
  Comm alone;
  Merge fold;
  // One buffer is filled while the writer spills or delivers the other.
  RowSums buffers[2];
  int turn;
  Worker writer;
  Buffer records;
  PairRows delivering;
  PairSink *sink;
  void *context;
  Tally tally;
  double stepped_at;
  Progress *progress;
  Arena memory;
} Counter;

static void counter_close(Counter *counter) {
  worker_close(&counter->writer);
  batches_close(&counter->batches);
  merge_close(&counter->fold);
  buffer_free(&counter->records);
  arena_free(&counter->memory);
  if (!counter->kept->backlog) kept_tokens_free(counter->kept);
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
  uint64_t *weights = NEW(&counter->memory, uint64_t, window.width + 1), unit = counter->unit, around = 0;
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
  counter->records.length = 0;
  TRY(records_append(&counter->records, &counter->buffers[!counter->turn]));
  return shelves_append(&counter->kept->shelves, &counter->runs[counter->run_count].records,
                        counter->records.bytes, counter->records.length);
}

static Status spill(Counter *counter) {
  TRY(worker_wait(&counter->writer));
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
  uint64_t high = 0, low = 0, unit = counter->unit, *sums = rows->sums;
#pragma omp parallel for reduction(+ : high, low) if (count > PARALLEL_ENTRIES)
  for (int64_t i = 0; i < count; i++) {
    high += sums[i] >> 32;
    low += (uint32_t)sums[i];
    memcpy(&sums[i], &(double){weight_of(sums[i], unit)}, sizeof(double));
  }
  counter->tally.sum += ((Wide)high << 32) + low;
  counter->tally.pairs += count;
  job_phase(counter->job, "write");
  TRY(worker_wait(&counter->writer));
  counter->delivering =
      (PairRows){{rows->first, rows->rows, count, rows->offsets, .indices = rows->columns}, (double *)sums};
  if (counter->job->comm.size > 1) return call_sink(counter);
  counter->turn = !counter->turn;
  return worker_start(&counter->writer, call_sink, counter);
}

static Merge merge_of(Counter *counter, Comm *comm, int64_t first_run) {
  return (Merge){comm,
                 &counter->kept->shelves,
                 counter->runs + first_run,
                 counter->run_count - first_run,
                 .collector = &counter->collector,
                 .counts = counter->vocabulary->counts,
                 .reach = counter->reach,
                 .room = counter->room};
}

static void start_run(Counter *counter, int kind) {
  counter->runs[counter->run_count] = (Run){.records = shelves_end(&counter->kept->shelves, kind)};
  counter->is_writing = true;
}

// A fold's run takes the place of those that went into it. A level that is full starts the next fold.
static Status end_run(Counter *counter) {
  TRY(worker_wait(&counter->writer));
  Run run = counter->runs[counter->run_count];
  int kind = shelf_kind(run.records.shelf);
  if (counter->is_folding) {
    merge_close(&counter->fold);
    shelves_clear(&counter->kept->shelves, kind - 1);
    counter->run_count -= LEVEL_RUNS;
  }
  counter->runs[counter->run_count++] = run;
  int64_t first = counter->run_count - LEVEL_RUNS;
  counter->is_writing = false;
  counter->is_folding =
      first >= counter->inherited_count && counter->runs[first].records.shelf == run.records.shelf;
  if (!counter->is_folding) return NULL;
  counter->fold = merge_of(counter, &counter->alone, first);
  start_run(counter, kind + 1);
  return merge_open(&counter->fold);
}

// Makes the next piece of a run. The last batch is only loaded, and left to the merge.
static Status make_runs(void *context, bool *is_done) {
  Counter *counter = context;
  Batches *batches = &counter->batches;
  if (!counter->is_writing) {
    if (batches->read < batches->total) {
      TRY(batches_load(batches));
      progress_update(counter->progress, batches->read, "");
    }
    if ((*is_done = batches->read == batches->total)) return NULL;
    counter->tally.runs++;
    start_run(counter, SHELF_RUNS);
  }
  TRY(counter->is_folding ? merge_step(&counter->fold, free_buffer(counter))
                          : batches_sum(batches, counter->words, free_buffer(counter)));
  TRY(spill(counter));
  bool is_whole = (counter->is_folding ? counter->fold.next_row : batches->next_row) == counter->words;
  return is_whole ? end_run(counter) : NULL;
}

// A run that is half written, or half folded, is a run like any other to whoever resumes.
static Status list_backlog(const Counter *counter, Arena *arena, Backlog **backlog) {
  int64_t count = counter->run_count + counter->is_writing;
  Run *runs = NEW(arena, Run, count);
  Backlog *made = *backlog = NEW(arena, Backlog, 1);
  TRY(arena_status(arena));
  *made = (Backlog){counter->tally, memcpy(runs, counter->runs, count * sizeof *runs), .run_count = count};
  made->tally.spilled_bytes += shelves_spilled(&counter->kept->shelves);
  return batches_left(&counter->batches, arena, &made->tasks, &made->task_count);
}

static Status store_backlog(const Backlog *backlog, KeptTokens *kept, const Vocabulary *vocabulary,
                            Store *store, Arena *arena) {
  TRY(records_store(store, arena, "tallies", &backlog->tally, 1, sizeof(Tally)));
  TRY(records_store(store, arena, "runs", backlog->runs, backlog->run_count, sizeof(Run)));
  TRY(records_store(store, arena, "tasks", backlog->tasks, backlog->task_count, sizeof(Task)));
  TRY(vocabulary_save(vocabulary, store, arena));
  return kept_tokens_save(kept, store, arena);
}

Status cooccur_save(KeptTokens *kept, const Vocabulary *vocabulary, Store *store, Arena *arena,
                    cJSON *notes) {
  json_set_number(notes, "is_counted", 1);
  return store_backlog(kept->backlog, kept, vocabulary, store, arena);
}

static Status save(void *context, Store *store, Arena *arena, cJSON *notes) {
  Counter *counter = context;
  Backlog *backlog = NULL;
  TRY(worker_wait(&counter->writer));
  TRY(list_backlog(counter, arena, &backlog));
  TRY(store_backlog(backlog, counter->kept, counter->vocabulary, store, arena));
  CheckpointSaver *save_sink = counter->settings->save_sink;
  return save_sink ? save_sink(counter->context, store, arena, notes) : NULL;
}

// Deals out the runs and tallies that the checkpoint has, if it has any.
static Status inherit(Counter *counter) {
  SCOPED Arena scratch = {0};
  const Comm *comm = &counter->job->comm;
  const Source *source = shelves_saved(&counter->kept->shelves, "runs");
  Run *runs = NULL;
  Tally *tallies = NULL, *own = &counter->tally;
  int64_t run_count = 0, tally_count = 0;
  if (source) TRY(records_recall(source, &scratch, "runs", &runs, &run_count, sizeof *runs));
  if (source) TRY(records_recall(source, &scratch, "tallies", &tallies, &tally_count, sizeof *tallies));
  counter->runs = NEW(&counter->memory, Run, run_count + (int64_t)RUN_LEVELS * LEVEL_RUNS + 1);
  TRY(arena_status(&counter->memory));
  for (int64_t i = 0, dealt = 0; i < run_count; i++)
    if (runs[i].records.offset < runs[i].records.end && dealt++ % comm->size == comm->rank)
      counter->runs[counter->run_count++] = runs[i];
  counter->inherited_count = counter->run_count;
  if (tally_count) own->next_row = tallies->next_row;
  for (int64_t i = comm->rank; tallies && i < tally_count; i += comm->size)
    *own = (Tally){own->sum + tallies[i].sum, own->pairs + tallies[i].pairs, own->runs + tallies[i].runs,
                   own->spilled_bytes + tallies[i].spilled_bytes, own->next_row};
  return NULL;
}

// One rank's sink works on a second thread, and HDF5 has to be left to one. Waiting for it costs time.
static Status step_between_rows(Counter *counter, Checkpoint *checkpoint) {
  const double seconds_apart = 30;
  if (counter->job->comm.size == 1 && !checkpoint_is_due(checkpoint) &&
      clock_seconds() < counter->stepped_at + seconds_apart) {
    checkpoint_start_steps(checkpoint);
    return NULL;
  }
  TRY(worker_wait(&counter->writer));
  counter->stepped_at = clock_seconds();
  return checkpoint_step(checkpoint, save, counter);
}

static int64_t occurrences_in(const Counter *counter, int64_t first_row, int64_t end_row) {
  int64_t count = 0;
  for (int64_t row = first_row; row < end_row; row++) count += counter->vocabulary->counts[row];
  return count;
}

static Status merge_and_deliver(Counter *counter) {
  Checkpoint *checkpoint = counter->settings->save_sink ? counter->kept->shelves.checkpoint : NULL;
  SCOPED_MERGE Merge merge = merge_of(counter, &counter->job->comm, 0);
  merge.job = counter->job;
  merge.next_row = (int32_t)counter->tally.next_row;
  if (counter->batches.next_row < counter->words) merge.batch = &counter->batches;
  buffer_free(&counter->records);
  TRY(merge_open(&merge));
  int64_t done = occurrences_in(counter, 0, merge.next_row);
  SCOPED_PROGRESS Progress progress =
      job_progress(counter->job, "rows", "tokens", occurrences_in(counter, 0, counter->words));
  progress_skip(&progress, done);
  for (;;) {
    job_phase(counter->job, "pairs");
    TRY(merge_step(&merge, free_buffer(counter)));
    TRY(deliver(counter));
    progress_update(&progress, done += occurrences_in(counter, counter->tally.next_row, merge.next_row), "");
    counter->tally.next_row = merge.next_row;
    if (merge.next_row == counter->words) return worker_wait(&counter->writer);
    if (checkpoint) TRY(step_between_rows(counter, checkpoint));
  }
}

static Status add_up(Counter *counter, PairTotals *totals) {
  const Tally *tally = &counter->tally;
  int64_t unit = counter->unit;
  int64_t parts[] = {tally->pairs, tally->runs,
                     tally->spilled_bytes + shelves_spilled(&counter->kept->shelves),
                     (int64_t)(tally->sum / unit), (int64_t)(tally->sum % unit)};
  TRY(comm_reduce_integers(&counter->job->comm, parts, LENGTH(parts), COMM_SUM));
  int64_t whole = parts[3] + parts[4] / unit, rest = parts[4] % unit;
  *totals = (PairTotals){parts[0], (double)whole + (double)rest / (double)unit, unit, parts[1], parts[2]};
  return NULL;
}

Status cooccur_count(Job *job, const TextSettings *settings, Window window, const Vocabulary *vocabulary,
                     KeptTokens *kept, PairSink *sink, void *context, PairTotals *totals) {
  int32_t words = vocabulary->words.count;
  __attribute__((cleanup(counter_close))) Counter counter = {
      job,          settings,          vocabulary, kept, words, unit_of(window), .alone = {.size = 1},
      .sink = sink, .context = context};
  Budget budget;
  Occurrences shape = {0};
  job_phase(job, "pairs");
  TRY(budget_make(job, settings, &budget));
  TRY(shape_windows(&counter, window, vocabulary, &shape));
  counter.reach = shape.left + shape.right;
  // A piece holds at least one whole row.
  counter.room = larger(words, smaller(budget.piece_entries, vocabulary->tokens * counter.reach));
  for (int i = 0; i < LENGTH(counter.buffers); i++)
    row_sums_allocate(&counter.memory, words, counter.room, &counter.buffers[i]);
  TRY(collector_create(&counter.memory, words, counter.room, budget.accumulator_bytes, &counter.collector));
  TRY(inherit(&counter));
  TRY(batches_open(&counter.batches, job, kept, shape, budget.batch_tokens, counter.room));
  SCOPED_PROGRESS Progress progress = job_progress(job, "pairs", "tokens", counter.batches.total);
  counter.progress = &progress;
  Checkpoint *checkpoint = kept->shelves.checkpoint;
  // A save would lose the state of the later work.
  bool is_counted = checkpoint && json_number(checkpoint->notes, "is_counted") > 0;
  TRY(work_in_steps(is_counted ? NULL : checkpoint, make_runs, save, &counter));
  progress_end(&progress);
  if (checkpoint && !settings->save_sink) TRY(list_backlog(&counter, &kept->memory, &kept->backlog));
  TRY(merge_and_deliver(&counter));
  return add_up(&counter, totals);
}
