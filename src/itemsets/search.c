#include "itemsets/search.h"

#include <math.h>
#include <stdio.h>

// A round's output in words: more would only leave the caches.
enum {
  SMALLEST_ROUND = 2 << 10,
  LARGEST_ROUND = 2 << 20,
  LARGEST_DELIVERY = 1 << 19,
  TASKS_PER_THREAD = 128
};

// Rounds start short, to spread the work, and grow with the search.
static const double SHORTEST_ROUND = 0.002, LONGEST_ROUND = 0.1, ROUND_SHARE = 0.25;

// A search that has lasted a while will likely last longer. It may then call a GPU, which joins once it has
// had time to start. One that finds no use for a GPU stops looking.
static const double GPU_CALLED_AFTER = 0.12, GPU_START_SECONDS = 0.25, GPU_FORGOTTEN_AFTER = 2;
// What a class costs with a GPU: on one core of the host, in its serial part, and for each word of a bitmap.
static const double CLASS_CORE_SECONDS = 3e-7, CLASS_SERIAL_SECONDS = 4e-8, CLASS_WORD_SECONDS = 8e-12;

typedef struct {
  Searcher *searcher;
  Goal *goal;
  Sink sink;
  Crew crew;
  Agenda agenda;
  Tasks tasks;
  int64_t found;
  double searched;    // Seconds, without those that the sink took.
  double gpu_called;  // 0 if it has not been.
} Run;

Status searcher_open(Searcher *searcher) {
  return counter_open(&searcher->counter, searcher->job, searcher->database);
}

void searcher_close(Searcher *searcher) { counter_close(&searcher->counter); }

Status searcher_settle_device(Searcher *searcher) {
  if (searcher->has_device) return NULL;
  searcher->has_device = true;
  TRY(job_choose_device(searcher->job, 0));
  job_phase(searcher->job, "search");
  searcher_close(searcher);
  return searcher_open(searcher);
}

static bool gpu_would_be_faster(const Run *run) {
  const Database *database = run->searcher->database;
  double classes = 1;
  for (int i = 0; i < run->crew.walker_count; i++) classes += (double)run->crew.walkers[i].classes;
  double per_class = CLASS_CORE_SECONDS / run->crew.walker_count + CLASS_SERIAL_SECONDS +
                     CLASS_WORD_SECONDS * (double)database->bitmaps.words;
  return database->is_dense && 2 * classes * per_class < run->searched;
}

// Each round may fill an eighth of the room that is left, so there is room however deep the rounds nest.
// The agenda gets a quarter of the memory, as a round's pieces are held several times over.
static int64_t round_words(const Run *run) {
  int64_t left = run->searcher->memory / 4 / (int64_t)sizeof(int32_t) - agenda_words(&run->agenda);
  return larger(SMALLEST_ROUND, smaller(LARGEST_ROUND, left / 8));
}

static int64_t worker_count(const Run *run) {
  return (int64_t)run->crew.walker_count * run->searcher->job->comm.size;
}

// On rank 0: writes what is ready, and picks the next tasks.
static Status plan_round(Run *run, Orders *orders) {
  const Searcher *searcher = run->searcher;
  Agenda *agenda = &run->agenda;
  TRY(agenda_drain(agenda, run->sink, smaller(LARGEST_DELIVERY, round_words(run)), &run->found));
  int64_t words = round_words(run), workers = worker_count(run);
  bool batches = crew_batches(&run->crew);
  TRY(tasks_list(&run->tasks, agenda_front(agenda), agenda_words(agenda),
                 batches ? words / 64 : TASKS_PER_THREAD * workers, batches ? words : 2 * words));
  double seconds = run->tasks.count < 2 * workers ? 0 : fmin(LONGEST_ROUND, ROUND_SHARE * run->searched);
  *orders = (Orders){searcher->database->is_split ? words : words / searcher->job->comm.size,
                     fmax(SHORTEST_ROUND, seconds), run->goal->least, .is_over = run->tasks.count == 0};
  if (searcher->has_device || run->searched < GPU_CALLED_AFTER || orders->is_over) return NULL;
  if (!run->gpu_called && gpu_would_be_faster(run)) run->gpu_called = clock_seconds();
  orders->calls_gpu = run->gpu_called > 0;
  orders->settles_device = run->searched > (orders->calls_gpu ? 0 : GPU_FORGOTTEN_AFTER) &&
                           clock_seconds() > run->gpu_called + GPU_START_SECONDS;
  return NULL;
}

// The front of the agenda tells which of the root's children is under way.
static void show_progress(const Run *run, Progress *progress) {
  if (!run->tasks.count) return;
  const Node *node = run->tasks.at[0].node;
  char detail[64] = "";
  if (!run->goal->only_counts) snprintf(detail, sizeof detail, "%lld found", (long long)run->found);
  progress_update(progress, larger(1, node->path_size ? node_path(node)[0] : node->first), detail);
}

static Status run_rounds(Run *run) {
  Searcher *searcher = run->searcher;
  Job *job = searcher->job;
  SCOPED_PROGRESS Progress progress = job_progress(job, "mining", "items", searcher->database->width);
  bool leads = job->comm.rank == 0;
  if (leads) {
    Walker *walker = run->crew.walkers;
    walk_start(walker, smaller(TASKS_PER_THREAD * worker_count(run), round_words(run) / NODE_WORDS / 4));
    TRY(walker_status(walker));
    TRY(agenda_push(&run->agenda, walker->pieces.at, walker->pieces.length));
  }
  for (;;) {
    Orders orders = {0};
    if (leads) TRY(plan_round(run, &orders));
    TRY(comm_broadcast(&job->comm, &orders, sizeof orders));
    if (orders.is_over) return NULL;
    run->goal->least = orders.least;
    if (orders.calls_gpu) job_expect(job, INFINITY);
    if (orders.settles_device) progress_end(&progress);
    if (orders.settles_device) TRY(searcher_settle_device(searcher));
    show_progress(run, &progress);
    double started = clock_seconds();
    TRY(crew_work(&run->crew, &orders, &run->tasks));
    if (leads) TRY(agenda_splice(&run->agenda, &run->tasks));
    run->searched += clock_seconds() - started;
  }
}

Status searcher_run(Searcher *searcher, Goal *goal, Sink sink, Tally *tally) {
  Run run = {searcher, goal, sink, .found = 0};
  Status status = crew_create(&run.crew, &searcher->counter, goal);
  if (!status) status = run_rounds(&run);
  for (int i = 0; !status && goal->only_counts && i < run.crew.walker_count; i++)
    tally_collect(tally, &run.crew.walkers[i].tally, goal);
  crew_free(&run.crew);
  agenda_free(&run.agenda);
  arena_free(&run.tasks.memory);
  return status;
}
