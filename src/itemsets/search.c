#include "itemsets/search.h"

#include <math.h>
#include <stdio.h>

// A round's output in words: more would only leave the caches.
enum {
  SMALLEST_ROUND = 2 << 10,
  LARGEST_ROUND = 2 << 20,
  LARGEST_DELIVERY = 1 << 19,
  TASKS_PER_THREAD = 128,
  FEWEST_CELLS = 4 << 10,
  MOST_CELLS = 2 << 20
};

// Rounds start short, to spread the work, and grow with the search.
static const double SHORTEST_ROUND = 0.002, LONGEST_ROUND = 0.1, ROUND_SHARE = 0.25;
// A round's end drops the views under way. Building them again takes time in proportion to the database, so
// the rounds of a large one last longer.
static const double ROUND_SECONDS_PER_BYTE = 3e-10;

// A search that has lasted a while will likely last longer. It may then call a GPU, which joins once it has
// had time to start. One that finds no use for a GPU stops looking.
static const double GPU_CALLED_AFTER = 0.12, GPU_START_SECONDS = 0.25, GPU_FORGOTTEN_AFTER = 2;
// What a class costs with a GPU: on one core of the host, in its serial part, and for each word of a bitmap.
static const double CLASS_CORE_SECONDS = 3e-7, CLASS_SERIAL_SECONDS = 4e-8, CLASS_WORD_SECONDS = 8e-12;

// A batch is not interrupted, so it should last about this long, or a few times as long as reading the
// slices.
static const double BATCH_SECONDS = 0.5, BATCH_PER_READING = 4;

Status searcher_open(Searcher *searcher) {
  searcher->cells = FEWEST_CELLS;
  searcher->quickest_batch = INFINITY;
  return counter_open(&searcher->counter, searcher->job, searcher->database);
}

static void end_search(Searcher *searcher) {
  progress_end(&searcher->progress);
  crew_free(&searcher->crew);
  agenda_free(&searcher->agenda);
  arena_free(&searcher->tasks.memory);
  searcher->crew = (Crew){0};
  searcher->tasks = (Tasks){0};
}

void searcher_close(Searcher *searcher) {
  end_search(searcher);
  counter_close(&searcher->counter);
}

Status searcher_settle_device(Searcher *searcher) {
  if (searcher->has_device) return NULL;
  searcher->has_device = true;
  progress_end(&searcher->progress);
  TRY(job_choose_device(searcher->job, 0));
  TRY(job_need(searcher->job, searcher->database->room_bytes));
  job_phase(searcher->job, "search");
  counter_close(&searcher->counter);
  return searcher_open(searcher);
}

static bool gpu_would_be_faster(const Searcher *searcher) {
  const Database *database = searcher->database;
  const Crew *crew = &searcher->crew;
  double classes = 1, words = (double)(database->slices->words * database->slice_count);
  for (int i = 0; i < crew->walker_count; i++) classes += (double)crew->walkers[i].classes;
  double per_class =
      CLASS_CORE_SECONDS / crew->walker_count + CLASS_SERIAL_SECONDS + CLASS_WORD_SECONDS * words;
  return database->is_dense && 2 * classes * per_class < searcher->searched;
}

// Each round may fill an eighth of the room that is left, so there is room however deep the rounds nest.
// The agenda gets a quarter of the memory, as a round's pieces are held several times over.
static int64_t round_words(const Searcher *searcher) {
  int64_t left = searcher->allowance.bytes / 4 / (int64_t)sizeof(int32_t) - agenda_words(&searcher->agenda);
  return larger(SMALLEST_ROUND, smaller(LARGEST_ROUND, left / 8));
}

static int64_t worker_count(const Searcher *searcher) {
  return (int64_t)searcher->crew.walker_count * searcher->job->comm.size;
}

// On rank 0: hands over the finds that are ready, so that a node comes first.
static Status deliver(Searcher *searcher) {
  Agenda *agenda = &searcher->agenda;
  do {
    TRY(agenda_refill(agenda, 2 * round_words(searcher)));
    // Printed finds go in one batch, which is written during the next round.
    int64_t words = round_words(searcher);
    TRY(agenda_drain(agenda, searcher->sink,
                     searcher->crew.presses->printer.print ? 2 * words : smaller(LARGEST_DELIVERY, words),
                     &searcher->found));
  } while (!agenda_words(agenda) && agenda->backlog_taken < agenda->backlog.size);
  return NULL;
}

static void plan_device(Searcher *searcher, Orders *orders) {
  if (searcher->has_device || searcher->searched < GPU_CALLED_AFTER || orders->is_over) return;
  if (!searcher->gpu_called && gpu_would_be_faster(searcher)) searcher->gpu_called = clock_seconds();
  orders->calls_gpu = searcher->gpu_called > 0;
  orders->settles_device = searcher->searched > (orders->calls_gpu ? 0 : GPU_FORGOTTEN_AFTER) &&
                           clock_seconds() > searcher->gpu_called + GPU_START_SECONDS;
}

// On rank 0: picks the next tasks.
static Status plan_round(Searcher *searcher, Orders *orders) {
  const Database *database = searcher->database;
  const Agenda *agenda = &searcher->agenda;
  Tasks *tasks = &searcher->tasks;
  int64_t words = round_words(searcher), workers = worker_count(searcher);
  bool batches = crew_batches(&searcher->crew);
  TRY(tasks_list(tasks, agenda_front(agenda), agenda_words(agenda),
                 batches ? words / 64 : TASKS_PER_THREAD * workers, batches ? words : 2 * words));
  double longest = fmax(LONGEST_ROUND, ROUND_SECONDS_PER_BYTE * (double)database->room_bytes);
  double seconds = tasks->count < 2 * workers ? 0 : fmin(longest, ROUND_SHARE * searcher->searched);
  if (!database->is_split) words /= searcher->job->comm.size;
  // A cell of dense data turns into a few words of a find or a node. Those of sparse data mostly come to
  // nothing.
  *orders = (Orders){words, smaller(searcher->cells, database->is_dense ? words / 4 : words * 4),
                     fmax(SHORTEST_ROUND, seconds), searcher->goal->least, .is_over = tasks->count == 0};
  plan_device(searcher, orders);
  return NULL;
}

static void pace_batches(Searcher *searcher, double seconds) {
  double counted = (double)searcher->counter.batch.cell_count;
  if (!crew_batches(&searcher->crew) || counted == 0) return;
  searcher->quickest_batch = fmin(searcher->quickest_batch, seconds);
  double reading = searcher->database->slice_count > 1 ? searcher->quickest_batch : 0;
  double cells = counted * fmax(BATCH_SECONDS, BATCH_PER_READING * reading) / seconds;
  searcher->cells = (int64_t)fmax(FEWEST_CELLS, fmin(MOST_CELLS, cells));
}

// The front of the agenda tells which of the root's children is under way.
static void show_progress(Searcher *searcher) {
  if (!searcher->tasks.count) return;
  const Node *node = searcher->tasks.at[0].node;
  int32_t item = node->path_size ? node_path(node)[0] : node->first;
  char detail[64] = "";
  if (!searcher->goal->only_counts) snprintf(detail, sizeof detail, "%lld found", (long long)searcher->found);
  if (searcher->searched == 0) progress_skip(&searcher->progress, larger(0, item - 1));
  progress_update(&searcher->progress, larger(1, item), detail);
}

Status searcher_begin(Searcher *searcher, Goal *goal, Printer printer, Sink sink, const Source *source) {
  end_search(searcher);
  searcher->goal = goal;
  searcher->sink = sink;
  searcher->found = 0;
  searcher->progress = job_progress(searcher->job, "mining", "items", searcher->database->width);
  searcher->agenda.backlog = spool_make(searcher->allowance.scratch, searcher->allowance.bytes / 8);
  TRY(crew_create(&searcher->crew, &searcher->counter, goal, printer));
  if (searcher->job->comm.rank != 0) return NULL;
  if (source) return agenda_recall(&searcher->agenda, source);
  int64_t parts = smaller(TASKS_PER_THREAD * worker_count(searcher), round_words(searcher) / NODE_WORDS / 4);
  return crew_start(&searcher->crew, parts, &searcher->agenda);
}

static Status run_round(Searcher *searcher, const Orders *orders) {
  searcher->goal->least = orders->least;
  if (orders->calls_gpu) job_expect(searcher->job, INFINITY);
  if (orders->settles_device) TRY(searcher_settle_device(searcher));
  show_progress(searcher);
  double started = clock_seconds();
  TRY(crew_work(&searcher->crew, orders, &searcher->tasks));
  if (searcher->job->comm.rank == 0) TRY(agenda_splice(&searcher->agenda, &searcher->tasks));
  double seconds = clock_seconds() - started;
  searcher->searched += seconds;
  pace_batches(searcher, seconds);
  return NULL;
}

Status searcher_advance(Searcher *searcher, double until, bool *has_ended) {
  Job *job = searcher->job;
  bool leads = job->comm.rank == 0;
  for (int64_t round = 0;; round++) {
    Orders orders = {0};
    job_phase(job, searcher->goal->only_counts ? "search" : "write");
    if (leads) TRY(deliver(searcher));
    job_phase(job, "search");
    if (leads) TRY(plan_round(searcher, &orders));
    if (until < 0) searcher->tasks.count = divide_up(searcher->tasks.count, 2);
    orders.pauses = round > 0 && clock_seconds() > until;
    TRY(comm_broadcast(&job->comm, &orders, sizeof orders));
    if ((*has_ended = orders.is_over)) progress_end(&searcher->progress);
    if (orders.is_over || orders.pauses) return NULL;
    TRY(run_round(searcher, &orders));
  }
}

void searcher_collect(Searcher *searcher, Tally *tally) {
  for (int i = 0; i < searcher->crew.walker_count; i++)
    tally_collect(tally, &searcher->crew.walkers[i].tally, searcher->goal);
}
