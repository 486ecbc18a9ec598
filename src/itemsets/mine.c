#include "itemsets/mine.h"

#include <math.h>

#include "itemsets/search.h"

// Without a limit, more than this would not be faster.
static const int64_t DEFAULT_MEMORY = (int64_t)2 << 30;

typedef struct {
  Job *job;
  const Query *query;
  Arena memory;
  int32_t transactions, threshold;
  Goal goal;
  Dictionary dictionary;
  Database database;
  Searcher searcher;
  Results results;
  Tally delivered, total;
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
  mining->results.required = required;
  mining->results.required_count = query->required.count;
  return NULL;
}

static Status prepare(Mining *mining, Arena *arena, Transactions *transactions) {
  Job *job = mining->job;
  const Query *query = mining->query;
  Goal *goal = &mining->goal;
  goal->least = (int32_t)smaller(
      INT32_MAX, larger(larger(1, query->count), ratio_of(query->support, transactions->total)));
  mining->threshold = goal->least;
  // Each item is an itemset, so the top itemsets are no rarer than as many items.
  bool items_bound_top = goal->kind == GOAL_ALL && goal->min_size == 1 && !query->required.count;
  Census census;
  TRY(transactions_count(&job->comm, arena, transactions, &census));
  TRY(dictionary_build(&mining->memory, transactions, &census, query->excluded,
                       items_bound_top ? query->top : 0, &goal->least, &mining->dictionary));
  TRY(apply_selections(mining));

  // A rule's other counts need the transactions that lack the required items too.
  DatabasePlan plan = {goal, &mining->dictionary, goal->kind == GOAL_RULES ? (Selection){0} : query->required,
                       query->memory, device_is_gpu(&job->device)};
  if (plan.required.count) {
    TRY(transactions_require(&job->comm, transactions, plan.required.names, plan.required.count));
    TRY(transactions_count(&job->comm, arena, transactions, &census));
  }
  if (plan.room < 0) plan.room = (int64_t)job->device.memory_bytes / 2 / job->comm.local_size;
  TRY(database_build(&job->comm, &mining->memory, transactions, &census, &plan, &mining->database));
  arena_free(arena);
  if (job->comm.size > 1)
    job_say(job, "the ranks exchange %s",
            mining->database.is_split ? "counts, as the data does not fit on each"
                                      : "transactions, and share out the search");
  TRY(tally_create(&mining->memory, mining->database.longest, &mining->delivered));
  return tally_create(&mining->memory, mining->database.longest, &mining->total);
}

static Status count_consequents(Mining *mining) {
  const Goal *goal = &mining->goal;
  int32_t largest = (int32_t)smaller(smaller(goal->max_consequent, goal->max_size - 1), LOOKUP_SIZES - 1);
  if (goal->kind != GOAL_RULES || largest < 2) return NULL;
  Goal itemsets = {GOAL_ALL, .least = goal->least, .min_size = 2, .max_size = largest};
  TRY(searcher_run(&mining->searcher, &itemsets, lookup_sink(&mining->results.lookup), NULL));
  return lookup_map(&mining->results.lookup);
}

static Status search(Mining *mining) {
  Job *job = mining->job;
  TRY(searcher_open(&mining->searcher));
  TRY(count_consequents(mining));
  TRY(searcher_run(&mining->searcher, &mining->goal, results_sink(&mining->results), &mining->total));
  TRY(searcher_settle_device(&mining->searcher));
  job_phase(job, "write");
  if (job->comm.rank == 0) TRY(results_finish(&mining->results));
  tally_collect(&mining->total, &mining->delivered, &mining->goal);
  return tally_reduce(&job->comm, &mining->total);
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
  const Tally *total = &mining->total;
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

static Status search_and_write(Mining *mining, const Output *output) {
  Job *job = mining->job;
  Listing listing = {&mining->dictionary.names, mining->transactions,
                     .has_rules = mining->goal.kind == GOAL_RULES};
  bool writes = job->comm.rank == 0 && !mining->query->goal.only_counts;
  mining->results.listing = writes ? &listing : NULL;
  Status status = writes ? listing_open(&listing, output) : NULL;
  if (!status) status = search(mining);
  if (!status) record(mining);
  mining->results.listing = NULL;
  return writes ? listing_close(&listing, job->report.result, status) : status;
}

Status itemsets_mine(Job *job, Arena *arena, Transactions *transactions, const Query *query,
                     const Output *output) {
  int64_t memory = query->memory < 0 ? DEFAULT_MEMORY : query->memory;
  Mining mining = {job, query, .transactions = transactions->total, .goal = query->goal};
  // Rules and the top are chosen among the finds, so those have to be listed to be counted.
  mining.goal.only_counts &= query->goal.kind != GOAL_RULES && !query->top;
  int order = query->order == UNSORTED && query->top ? COLUMN_COUNT : query->order;
  if (query->goal.only_counts && !query->top) order = UNSORTED;
  bool is_chosen = job->options.device != DEVICE_AUTO || job->options.collectives == COLLECTIVES_NCCL;
  mining.searcher =
      (Searcher){job, &mining.database, order == UNSORTED ? memory : memory / 2, .has_device = is_chosen};
  mining.results = (Results){&mining.goal, &mining.dictionary, mining.transactions,       memory / 2, order,
                             query->top,   query->lift,        .tally = &mining.delivered};

  Status status = is_chosen ? job_choose_device(job, 0) : NULL;
  job_phase(job, "index");
  if (!status) status = prepare(&mining, arena, transactions);
  if (!status) status = results_open(&mining.results, &mining.memory);
  job_phase(job, "search");
  if (!status) status = search_and_write(&mining, output);
  results_free(&mining.results);
  searcher_close(&mining.searcher);
  arena_free(&mining.memory);
  return status;
}
