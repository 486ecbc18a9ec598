#include "itemsets/results.h"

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

Status results_open(Results *results, Arena *arena) {
  results->sorter = (Sorter){sort_key, results->order < COLUMN_COUNT ? compare_texts : NULL, results,
                             results->memory, .wanted = results->top ? results->top : INT64_MAX};
  // What is maximal depends on the threshold, so that has to stay.
  bool by_count = results->order == COLUMN_COUNT || results->order == COLUMN_SUPPORT;
  if (results->top && by_count && results->goal->kind != GOAL_MAXIMAL)
    results->by_count = NEW(arena, int64_t, results->transactions + 1);
  return arena_status(arena);
}

static bool has_item(const Find *find, int32_t item) {
  for (int32_t i = 0; i < find->size; i++)
    if (find->items[i] == item) return true;
  return false;
}

// Fills in the consequent's count, and says whether the rule is wanted.
static bool complete_rule(const Results *results, Find *rule) {
  const int32_t *consequent = rule->items + rule->antecedent_size, size = rule->size - rule->antecedent_size;
  bool wanted = !results->goal->consequents;
  for (int32_t i = 0; i < size && !wanted; i++) wanted = results->goal->consequents[consequent[i]];
  for (int32_t i = 0; i < results->required_count && wanted; i++)
    wanted = has_item(rule, results->required[i]);
  if (!wanted) return false;
  rule->consequent_count =
      size == 1 ? results->dictionary->counts[*consequent] : lookup_count(&results->lookup, consequent, size);
  return (Wide)rule->count * results->transactions * results->lift.below >=
         (Wide)rule->antecedent_count * rule->consequent_count * results->lift.above;
}

static int64_t keep_wanted_rules(const Results *results, Find **rules, int64_t count) {
#pragma omp parallel for if (count > 1024)
  for (int64_t i = 0; i < count; i++)
    if (!complete_rule(results, rules[i])) rules[i] = NULL;
  lookup_trim(&results->lookup, results->memory / 2);
  int64_t kept = 0;
  for (int64_t i = 0; i < count; i++)
    if (rules[i]) rules[kept++] = rules[i];
  return kept;
}

// Ties go to the earlier find. So once `top` finds have reached a count, the later ones have to beat it.
static bool contends(Results *results, int32_t count) {
  int32_t *least = &results->goal->least;
  if (!results->by_count) return true;
  if (count < *least) return false;
  results->by_count[count]++;
  for (results->contenders++; results->contenders >= results->top; ++*least)
    results->contenders -= results->by_count[*least];
  return true;
}

static Status deliver(void *context, Find **finds, int64_t count) {
  const Results *results = context;
  for (int64_t i = 0; i < count; i++) tally_add(results->tally, finds[i]->size, 0, finds[i]->count);
  return results->listing ? listing_append(results->listing, finds, count) : NULL;
}

static Status take(void *context, Find **finds, int64_t count) {
  Results *results = context;
  if (results->goal->kind == GOAL_RULES) count = keep_wanted_rules(results, finds, count);
  if (results->order == UNSORTED) return deliver(results, finds, count);
  for (int64_t i = 0; i < count; i++)
    if (contends(results, finds[i]->count)) TRY(sorter_add(&results->sorter, finds[i]));
  return NULL;
}

Sink results_sink(Results *results) { return (Sink){take, results}; }

Status results_finish(Results *results) {
  return results->order == UNSORTED ? NULL : sorter_finish(&results->sorter, (Sink){deliver, results});
}

void results_free(Results *results) {
  sorter_free(&results->sorter);
  lookup_free(&results->lookup);
}
