#include "itemsets/course.h"

#include <math.h>

// Steps grow with the work done, so a small job has several and a large one gets on even if each run makes
// one.
static const double LONGEST_STEP = 0.5, STEP_SHARE = 0.5;

static Job *job_of(const Course *course) { return course->searcher.job; }
static bool leads(const Course *course) { return job_of(course)->comm.rank == 0; }

static bool needs(const Course *course, Stage stage) {
  if (stage == STAGE_CONSEQUENTS) return course->results.largest_consequent > 1;
  if (stage == STAGE_SORT) return course->results.order != UNSORTED;
  if (stage != STAGE_STORE) return true;
  return checkpoint_is_on(course->checkpoint) && course->output && names_hdf5(course->output->path);
}

static Status open_listing(Course *course) {
  if (!(course->is_listing = leads(course))) return NULL;
  return listing_open(&course->listing, course->output);
}

// Moves on to the first stage from `stage` that is needed. `source` is as in searcher_begin.
static Status enter(Course *course, Stage stage, const Source *source) {
  Results *results = &course->results;
  while (!needs(course, stage)) stage++;
  course->stage = stage;
  if (stage == STAGE_CONSEQUENTS)
    return searcher_begin(&course->searcher, &course->consequents, (Printer){0},
                          lookup_sink(&results->lookup), source);
  if (stage == STAGE_SEARCH)
    return searcher_begin(&course->searcher, results->goal,
                          results_printer(results, course->output ? course->output->path : NULL),
                          results_sink(results), source);
  searcher_collect(&course->searcher, &course->total);
  TRY(searcher_settle_device(&course->searcher));
  searcher_close(&course->searcher);
  job_phase(job_of(course), "write");
  if (stage != STAGE_STORE) return NULL;
  if (leads(course)) TRY(ledger_flush(&course->unstored));
  return open_listing(course);
}

static Status add_up(Course *course) {
  searcher_collect(&course->searcher, &course->total);
  tally_collect(&course->total, &course->delivered, course->results.goal);
  return tally_reduce(&job_of(course)->comm, &course->total);
}

static Status save(void *context, Store *store, Arena *arena, cJSON *notes) {
  Course *course = context;
  const Tally *total = &course->total;
  TRY(add_up(course));
  if (!leads(course)) return NULL;
  json_set_number(notes, "stage", course->stage);
  json_set_number(notes, "worked", course->worked);
  json_set_number(notes, "least", course->results.goal->least);
  json_set_number(notes, "found", (double)course->searcher.found);
  store_numbers(store, "itemsets", NULL, STORED_DOUBLE, total->itemsets, total->longest + 1);
  store_numbers(store, "counts", NULL, STORED_DOUBLE, total->counts, total->longest + 1);
  if (needs(course, STAGE_STORE)) TRY(ledger_flush(&course->unstored));
  TRY(agenda_store(&course->searcher.agenda, store));
  return results_store(&course->results, store);
}

static Status resume(Course *course) {
  const Source *source = &course->checkpoint->source;
  const cJSON *notes = course->checkpoint->notes;
  Tally *total = &course->total;
  double stage = json_number(notes, "stage"), least = json_number(notes, "least");
  if (!(stage >= 0 && stage < STAGE_DONE && least >= 1 && least <= INT32_MAX))
    return source_damaged(source, "notes", "do not say how far the search was");
  course->worked = json_number(notes, "worked");
  course->results.goal->least = (int32_t)least;
  if (leads(course))
    TRY(source_read_into(source, "itemsets", STORED_DOUBLE, total->itemsets, total->longest + 1));
  if (leads(course))
    TRY(source_read_into(source, "counts", STORED_DOUBLE, total->counts, total->longest + 1));
  TRY(enter(course, (Stage)stage, source));
  course->searcher.found = (int64_t)fmax(0, json_number(notes, "found"));
  return NULL;
}

static Status begin(Course *course, Arena *arena) {
  Results *results = &course->results;
  int32_t longest = course->searcher.database->longest;
  course->consequents =
      (Goal){GOAL_ALL, .least = results->goal->least, .min_size = 2, .max_size = results->largest_consequent};
  results->tally = &course->delivered;
  TRY(tally_create(arena, longest, &course->delivered));
  TRY(tally_create(arena, longest, &course->total));
  if (leads(course)) TRY(results_open(results, arena, course->checkpoint));
  if (needs(course, STAGE_STORE)) {
    results->outlet = ledger_sink(&course->unstored);
    if (leads(course)) TRY(ledger_open(&course->unstored, course->checkpoint, "itemsets", (Allowance){0}));
  } else if (course->output) {
    results->outlet = listing_sink(&course->listing);
    if (!names_hdf5(course->output->path)) results->table = &course->listing;
    TRY(open_listing(course));
  }
  TRY(searcher_open(&course->searcher));
  return course->checkpoint->is_resumed ? resume(course) : enter(course, STAGE_CONSEQUENTS, NULL);
}

// The stages after the search are rank 0's work.
static Status write_some(Course *course, double until, bool *has_ended) {
  enum { STORED_WORDS = 1 << 20 };
  int64_t words = smaller(STORED_WORDS, course->results.allowance.bytes / 32);
  while (leads(course) && !*has_ended) {
    if (course->stage == STAGE_SORT) {
      TRY(results_advance(&course->results, has_ended));
    } else {
      TRY(ledger_replay(&course->unstored, &course->stored, words, listing_sink(&course->listing)));
      *has_ended = course->stored == course->unstored.length;
    }
    if (clock_seconds() > until) break;
  }
  return comm_broadcast(&job_of(course)->comm, has_ended, sizeof *has_ended);
}

// When the next step ends, as searcher_advance takes it.
static double step_end(const Course *course) {
  if (!checkpoint_is_on(course->checkpoint)) return INFINITY;
  if (course->worked == 0 && checkpoint_is_due(course->checkpoint)) return -1;
  return clock_seconds() + fmin(LONGEST_STEP, STEP_SHARE * course->worked);
}

Status course_run(Course *course, Arena *arena) {
  Comm *comm = &job_of(course)->comm;
  job_phase(job_of(course), "search");
  TRY(begin(course, arena));
  // Storing starts anew in each run, so a run that has nothing else to do stops for a signal alone.
  bool only_stores = course->stage == STAGE_STORE;
  checkpoint_start_steps(course->checkpoint);
  for (;;) {
    bool has_ended = false;
    double started = clock_seconds(), until = step_end(course);
    TRY(course->stage <= STAGE_SEARCH ? searcher_advance(&course->searcher, until, &has_ended)
                                      : write_some(course, until, &has_ended));
    course->worked += clock_seconds() - started;
    if (has_ended) TRY(enter(course, course->stage + 1, NULL));
    if (course->stage == STAGE_DONE) return add_up(course);
    int64_t may_stop = !only_stores || watch_signal(comm->watch);
    if (only_stores) TRY(comm_reduce_integers(comm, &may_stop, 1, COMM_MAX));
    TRY(listing_flush(&course->listing));
    if (may_stop) TRY(checkpoint_step(course->checkpoint, save, course));
  }
}

Status course_close(Course *course, const cJSON *notes, Status status) {
  searcher_close(&course->searcher);
  results_close(&course->results);
  ledger_close(&course->unstored);
  // Rank 0 must not put the output in its place if another has failed. A stop is known to all already.
  if (!course->checkpoint->has_stopped) status = comm_agree(&job_of(course)->comm, status);
  return course->is_listing ? listing_close(&course->listing, notes, status) : status;
}
