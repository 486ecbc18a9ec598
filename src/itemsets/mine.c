#include "itemsets/mine.h"

#include <omp.h>

#include "itemsets/course.h"

// Without a limit, more than this would not be faster.
static const int64_t DEFAULT_MEMORY = (int64_t)2 << 30;
// Whatever the limit: what each thread may take for its views, and a search whose every round goes through
// all of a split database.
enum { LEAST_VIEW_BYTES = 512 << 10, LEAST_SPLIT_BYTES = 8 << 20 };

typedef struct {
  Job *job;
  const Query *query;
  Arena memory;
  int32_t transactions, threshold;
  Goal goal;
  Dictionary dictionary;
  Database database;
  Course course;
} Mining;

// Turns the query's names into items.
static Status apply_selections(Mining *mining) {
  const Query *query = mining->query;
  const int32_t *items = mining->dictionary.items;
  bool *consequents = NEW(&mining->memory, bool, mining->dictionary.names.count);
  int32_t *required = NEW(&mining->memory, int32_t, query->required.count);
  TRY(arena_status(&mining->memory));
  for (int32_t i = 0; i < query->consequents.count; i++)
    if (items[query->consequents.names[i]] != NO_ITEM) consequents[items[query->consequents.names[i]]] = true;
  if (query->consequents.count) mining->goal.consequents = consequents;
  for (int32_t i = 0; i < query->required.count; i++) required[i] = items[query->required.names[i]];
  mining->course.results.required = required;
  mining->course.results.required_count = query->required.count;
  return NULL;
}

static Status prepare(Mining *mining, Transactions *transactions) {
  SCOPED Arena scratch = {0};
  Job *job = mining->job;
  const Query *query = mining->query;
  Goal *goal = &mining->goal;
  goal->least = (int32_t)smaller(
      INT32_MAX, larger(larger(1, query->count), ratio_of(query->support, transactions->total)));
  mining->threshold = goal->least;
  // Each item is an itemset, so the top itemsets are no rarer than as many items.
  bool items_bound_top = goal->kind == GOAL_ALL && goal->min_size == 1 && !query->required.count;
  Census census;
  TRY(transactions_count(&job->comm, &scratch, transactions, &census));
  TRY(dictionary_build(&mining->memory, transactions, &census, query->excluded,
                       items_bound_top ? query->top : 0, &goal->least, &mining->dictionary));
  TRY(apply_selections(mining));

  // A rule's other counts need the transactions that lack the required items too.
  DatabasePlan plan = {goal,
                       &mining->dictionary,
                       goal->kind == GOAL_RULES ? (Selection){0} : query->required,
                       query->allowance,
                       query->allowance.bytes / 2,
                       device_is_gpu(&job->device)};
  if (plan.required.count) {
    TRY(transactions_require(&job->comm, transactions, plan.required.names, plan.required.count));
    TRY(transactions_count(&job->comm, &scratch, transactions, &census));
  }
  if (!plan.room) plan.room = smaller(job_host_bytes(job), job_device_bytes(job)) / 2;
  TRY(database_build(&job->comm, &mining->memory, transactions, &census, &plan, &mining->database));
  transactions_close(transactions);
  if (job->comm.size > 1)
    job_say(job, "the ranks exchange %s",
            mining->database.is_split ? "counts, as the data does not fit on each"
                                      : "transactions, and share out the search");
  if (mining->database.slice_count > 1)
    job_say(job, "the transactions exceed the memory, so each batch reads them from %s in %lld slices",
            query->allowance.scratch, (long long)mining->database.slice_count);
  return NULL;
}

// An item is one word until it is printed.
static int64_t words_per_name(const Names *names) {
  int64_t longest = 0;
  for (int32_t i = 0; i < names->count; i++) longest = larger(longest, (int64_t)name_span(names, i).length);
  return 1 + longest / (int64_t)sizeof(int32_t);
}

// What the database leaves goes to the threads' views, the search, and the sorting and looking up of results.
static void divide_memory(Mining *mining) {
  Course *course = &mining->course;
  Database *database = &mining->database;
  const Goal *goal = &mining->goal;
  Allowance rest = mining->query->allowance;
  if (rest.bytes) {
    rest.bytes -= smaller(rest.bytes / 2, database->room_bytes);
    int64_t views = database->is_split ? 0 : rest.bytes / 2;
    database->view_bytes = larger(LEAST_VIEW_BYTES, views / omp_get_max_threads());
    rest.bytes -= views;
  } else {
    database->view_bytes = INT64_MAX;
    rest.bytes = smaller(DEFAULT_MEMORY, job_host_bytes(mining->job) / 4);
  }
  if (goal->kind == GOAL_RULES)
    course->results.largest_consequent = (int32_t)smaller(
        smaller(goal->max_consequent, smaller(goal->max_size, database->longest) - 1), LOOKUP_SIZES - 1);
  if (course->results.order != UNSORTED || course->results.largest_consequent > 1) rest.bytes /= 2;
  course->searcher.allowance = course->results.allowance = rest;
  if (course->results.order == UNSORTED && course->output)
    course->searcher.allowance.bytes /= words_per_name(&mining->dictionary.names);
  if (database->is_split)
    course->searcher.allowance.bytes = larger(LEAST_SPLIT_BYTES, course->searcher.allowance.bytes);
}

static void hint(const Mining *mining) {
  int32_t highest = (int32_t)smaller(mining->dictionary.highest_count, mining->database.transactions);
  job_say(mining->job,
          "no %s the conditions, which ask for a count of %d; the highest support present is %.6g (%d of %d "
          "transactions)",
          mining->goal.kind == GOAL_RULES ? "rule meets" : "itemset meets", mining->threshold,
          (double)highest / mining->transactions, highest, mining->transactions);
}

static void record(const Mining *mining) {
  cJSON *result = mining->job->report.result;
  const Tally *total = &mining->course.total;
  double found = 0, counts = 0;
  int32_t largest = 0;
  for (int32_t size = 1; size <= total->longest; size++) {
    found += total->itemsets[size];
    counts += total->counts[size];
    if (total->itemsets[size] > 0) largest = size;
  }
  json_set_number(result, "transactions", mining->transactions);
  json_set_number(result, "items", mining->dictionary.distinct);
  json_set_number(result, "min_count", mining->threshold);
  json_set_number(result, mining->goal.kind == GOAL_RULES ? "rules" : "itemsets", found);
  if (mining->goal.kind != GOAL_RULES) {
    json_set_number(result, "sum_of_counts", counts);
    json_set(result, "by_size", cJSON_CreateDoubleArray(total->itemsets + 1, largest));
  }
  if (found == 0) hint(mining);
}

Status itemsets_check_output(Checkpoint *checkpoint, const Query *query, Output *output) {
  return query->goal.only_counts || names_hdf5(output->path) ? NULL
                                                             : checkpoint_keep_output(checkpoint, output);
}

Status itemsets_mine(Checkpoint *checkpoint, Transactions *transactions, const Query *query,
                     const Output *output) {
  Job *job = checkpoint->job;
  Mining mining = {job, query, .transactions = transactions->total, .goal = query->goal};
  // Rules and the top are chosen among the finds, so those have to be listed to be counted.
  mining.goal.only_counts &= query->goal.kind != GOAL_RULES && !query->top;
  int order = query->order == UNSORTED && query->top ? COLUMN_COUNT : query->order;
  if (query->goal.only_counts && !query->top) order = UNSORTED;
  bool is_chosen = job->options.device != DEVICE_AUTO || job->options.collectives == COLLECTIVES_NCCL;
  mining.course =
      (Course){checkpoint,
               {job, &mining.database, .has_device = is_chosen},
               {&mining.goal, &mining.dictionary, mining.transactions, .order = order, .top = query->top,
                .lift = query->lift},
               {&mining.dictionary.names, mining.transactions, .has_rules = query->goal.kind == GOAL_RULES},
               .output = query->goal.only_counts ? NULL : output};

  Status status = is_chosen ? job_choose_device(job, 0) : NULL;
  job_phase(job, "index");
  if (!status) status = prepare(&mining, transactions);
  if (!status) divide_memory(&mining);
  if (!status) status = course_run(&mining.course, &mining.memory);
  if (!status) record(&mining);
  status = course_close(&mining.course, job->report.result, status);
  database_close(&mining.database);
  arena_free(&mining.memory);
  return status;
}
