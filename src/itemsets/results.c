#include "itemsets/results.h"

// Higher counts share their grades, so that memory does not grow with the transactions.
enum { MOST_GRADES = 1 << 15 };

static double sort_key(const void *context, const Find *find) {
  const Results *results = context;
  return results->order < COLUMN_COUNT ? 0 : find_measure(find, results->order, results->transactions);
}

// Reads one side of a rule as the text that its names make when joined.
typedef struct {
  const Names *names;
  const int32_t *item, *end;
  const char *at;
} Spelling;

static Spelling spell(const Results *results, const Find *rule) {
  const int32_t *middle = rule->items + rule->antecedent_size;
  bool left = results->order == COLUMN_ANTECEDENT;
  Spelling text = {&results->dictionary->names, left ? rule->items : middle,
                   left ? middle : rule->items + rule->size, NULL};
  text.at = name_text(text.names, *text.item);
  return text;
}

static int next_byte(Spelling *text) {
  if (*text->at) return (unsigned char)*text->at++;
  if (++text->item == text->end) return 0;
  text->at = name_text(text->names, *text->item);
  return ',';
}

static int compare_texts(const void *context, const Find *a, const Find *b) {
  Spelling left = spell(context, a), right = spell(context, b);
  for (;;) {
    int x = next_byte(&left), y = next_byte(&right);
    if (x != y || x == 0) return x - y;
  }
}

static Status open_grades(Results *results, Arena *arena, const Checkpoint *checkpoint) {
  int32_t highest = results->dictionary->highest_count;
  results->grade_width = highest / MOST_GRADES + 1;
  results->grades = highest / results->grade_width + 1;
  results->by_grade = NEW(arena, int64_t, results->grades);
  TRY(arena_status(arena));
  if (!checkpoint->is_resumed) return NULL;
  TRY(source_read_into(&checkpoint->source, "grades", STORED_INT64, results->by_grade, results->grades));
  for (int32_t i = 0; i < results->grades; i++) results->contenders += results->by_grade[i];
  return NULL;
}

Status results_open(Results *results, Arena *arena, Checkpoint *checkpoint) {
  bool sorts = results->order != UNSORTED, looks_up = results->largest_consequent > 1;
  Allowance each = {results->allowance.bytes / (sorts && looks_up ? 2 : 1), results->allowance.scratch};
  if (looks_up) TRY(lookup_open(&results->lookup, results->largest_consequent, checkpoint, each));
  if (!sorts) return NULL;
  results->sorter = (Sorter){sort_key, results->order < COLUMN_COUNT ? compare_texts : NULL, results,
                             each.bytes, .wanted = results->top ? results->top : INT64_MAX};
  TRY(sorter_open(&results->sorter, checkpoint, each.scratch));
  // What is maximal depends on the threshold, so that has to stay.
  bool by_count = results->order == COLUMN_COUNT || results->order == COLUMN_SUPPORT;
  return results->top && by_count && results->goal->kind != GOAL_MAXIMAL
             ? open_grades(results, arena, checkpoint)
             : NULL;
}

Status results_store(Results *results, Store *store) {
  if (results->by_grade)
    store_numbers(store, "grades", NULL, STORED_INT64, results->by_grade, results->grades);
  if (results->largest_consequent > 1) TRY(ledger_flush(&results->lookup.journal));
  return results->order == UNSORTED ? NULL : sorter_store(&results->sorter, store);
}

static bool has_item(const Find *find, int32_t item) {
  for (int32_t i = 0; i < find->size; i++)
    if (find->items[i] == item) return true;
  return false;
}

// Fills in the consequent's count, and sets the rule to NULL unless it is wanted.
static Status complete_rule(const Results *results, Find **place) {
  Find *rule = *place;
  *place = NULL;
  const int32_t *consequent = rule->items + rule->antecedent_size, size = rule->size - rule->antecedent_size;
  bool wanted = !results->goal->consequents;
  for (int32_t i = 0; i < size && !wanted; i++) wanted = results->goal->consequents[consequent[i]];
  for (int32_t i = 0; i < results->required_count && wanted; i++)
    wanted = has_item(rule, results->required[i]);
  if (!wanted) return NULL;
  rule->consequent_count = results->dictionary->counts[*consequent];
  if (size > 1) TRY(lookup_count(&results->lookup, consequent, size, &rule->consequent_count));
  if ((Wide)rule->count * results->transactions * results->lift.below >=
      (Wide)rule->antecedent_count * rule->consequent_count * results->lift.above)
    *place = rule;
  return NULL;
}

static Status keep_wanted_rules(const Results *results, Find **rules, int64_t *count) {
  Status status = NULL;
#pragma omp parallel for if (*count > 1024)
  for (int64_t i = 0; i < *count; i++) {
    Status own = complete_rule(results, &rules[i]);
    if (!own) continue;
#pragma omp critical
    status = status_first(status, own);
  }
  int64_t kept = 0;
  for (int64_t i = 0; i < *count; i++)
    if (rules[i]) rules[kept++] = rules[i];
  *count = kept;
  return status;
}

// Ties go to the earlier find. So once `top` finds have reached a count, the later ones have to beat it.
// When the threshold passes into a grade, that grade's finds no longer count, which only delays its rise.
static bool contends(Results *results, int32_t count) {
  int32_t *least = &results->goal->least;
  if (!results->by_grade) return true;
  if (count < *least) return false;
  results->by_grade[count / results->grade_width]++;
  for (results->contenders++; results->contenders >= results->top; ++*least) {
    int64_t *passed = &results->by_grade[*least / results->grade_width];
    results->contenders -= *passed;
    *passed = 0;
  }
  return true;
}

static Status let_out(const Results *results, Find **finds, int64_t count) {
  return results->outlet.take ? results->outlet.take(results->outlet.context, finds, count) : NULL;
}

static Status deliver(void *context, Find **finds, int64_t count) {
  const Results *results = context;
  for (int64_t i = 0; i < count; i++) tally_add(results->tally, finds[i]->size, 0, finds[i]->count);
  return let_out(results, finds, count);
}

static Status take(void *context, Find **finds, int64_t count) {
  Results *results = context;
  if (results_are_printed(results)) return let_out(results, finds, count);
  if (results->goal->kind == GOAL_RULES) TRY(keep_wanted_rules(results, finds, &count));
  if (results->order == UNSORTED) return deliver(results, finds, count);
  for (int64_t i = 0; i < count; i++)
    if (contends(results, finds[i]->count)) TRY(sorter_add(&results->sorter, finds[i]));
  return NULL;
}

bool results_are_printed(const Results *results) {
  return results->order == UNSORTED && results->largest_consequent < 2 && !results->goal->only_counts &&
         (results->table || !results->outlet.take);
}

static bool print(const void *context, Find *find, Line *line) {
  const Results *results = context;
  // Only a look-up can fail.
  if (results->goal->kind == GOAL_RULES) status_free(complete_rule(results, &find));
  if (find && results->table) listing_print(results->table, find, line);
  return find != NULL;
}

Printer results_printer(const Results *results, const char *path) {
  return (Printer){results_are_printed(results) ? print : NULL, results, path};
}

Sink results_sink(Results *results) { return (Sink){take, results}; }

Status results_advance(Results *results, bool *has_ended) {
  return sorter_advance(&results->sorter, (Sink){deliver, results}, has_ended);
}

void results_close(Results *results) {
  sorter_close(&results->sorter);
  lookup_close(&results->lookup);
}
