// `itemsets mine` and `itemsets rules`, which are one search with different goals.
#include "cli/itemsets.h"
#include "itemsets/mine.h"

typedef struct {
  LayoutArguments input;
  int64_t min_count, top;
  const char *min_support, *min_confidence, *min_lift;
  int min_size, max_size, max_consequent, sort;
  Texts required, excluded, consequents;
  bool closed, maximal, count_only;
} MiningArguments;

#define MINING(member) offsetof(MiningArguments, member)

static const Option THRESHOLD_OPTIONS[] = {
    {"min-count", OPTION_LONG, MINING(min_count), "N", "At least so many transactions", .lowest = 1,
     .highest = 0x1p62},
    {"min-support", OPTION_TEXT, MINING(min_support), "SHARE",
     .help = "At least this share of them, as 0.01 or 1%"},
    {"min-size", OPTION_INTEGER, MINING(min_size), "N", "At least so many items", "1", .lowest = 1,
     .highest = INT32_MAX},
    {"max-size", OPTION_INTEGER, MINING(max_size), "N", "At most so many items", .lowest = 1,
     .highest = INT32_MAX},
    {"require", OPTION_TEXTS, MINING(required), "ITEM",
     .help = "Only results with this item; may be repeated"},
    {"exclude", OPTION_TEXTS, MINING(excluded), "ITEM",
     .help = "Leave this item out of the data; may be repeated"},
    {"count-only", OPTION_FLAG, MINING(count_only), .help = "Write only how many there are"},
    {0}};

static const Option MINE_OPTIONS[] = {
    {"closed", OPTION_FLAG, MINING(closed), .help = "Only itemsets that no item extends with the same count"},
    {"maximal", OPTION_FLAG, MINING(maximal), .help = "Only itemsets that no item extends to a frequent one"},
    {"top", OPTION_LONG, MINING(top), "K", "The K most frequent; needs no threshold", .lowest = 1,
     .highest = 0x1p62},
    {"output", OPTION_TEXT, COMMON(output), "FILE", "A .tsv, .csv or .h5 file (default: standard output)",
     .letter = 'o'},
    {0}};

static const Option RULE_OPTIONS[] = {
    {"min-confidence", OPTION_TEXT, MINING(min_confidence), "SHARE",
     "At least this confidence, as 0.9 or 90%", .initial = "0"},
    {"min-lift", OPTION_TEXT, MINING(min_lift), "X", "At least this lift", .initial = "0"},
    {"max-consequent", OPTION_INTEGER, MINING(max_consequent), "N", "At most so many items in the consequent",
     "1", .lowest = 1, .highest = INT32_MAX},
    {"consequent", OPTION_TEXTS, MINING(consequents), "ITEM",
     .help = "Only rules with this item in the consequent; if repeated, with any of them"},
    {"sort", OPTION_CHOICE, MINING(sort), NULL, "Order by this column: numbers falling, text rising",
     .choices = (const char *const[]){"antecedent", "consequent", "count", "support", "confidence", "lift",
                                      "leverage", "conviction", NULL}},
    {"top", OPTION_LONG, MINING(top), "K", "The first K by --sort, or else the K most frequent", .lowest = 1,
     .highest = 0x1p62},
    {0}};

static const MiningArguments *mining_arguments(const Call *call) {
  return (const MiningArguments *)call->arguments;
}

static bool read_share(const char *text, Ratio *share) {
  return ratio_parse(text, SHARE_DIGITS, share) && share->above <= share->below;
}

static Status read_thresholds(const MiningArguments *arguments, GoalKind kind, Query *query) {
  *query = (Query){.goal = {kind, arguments->count_only, .min_size = arguments->min_size,
                            .max_size = arguments->max_size < 0 ? INT32_MAX : arguments->max_size},
                   .count = arguments->min_count,
                   .support = {0, 1},
                   .order = UNSORTED,
                   .top = larger(0, arguments->top)};
  const char *support = arguments->min_support;
  if (support && query->count > 0) return REFUSE("give --min-count or --min-support, not both");
  if (!support && query->count < 0 && !query->top)
    return REFUSE("give a threshold: --min-support, --min-count or --top");
  if (support && (!read_share(support, &query->support) || !query->support.above))
    return REFUSE(
        "--min-support takes a share above 0 and up to 1, such as 0.01 or 1%%, not \"%s\"; --min-count takes "
        "a count",
        support);
  if (query->goal.min_size > query->goal.max_size) return REFUSE("--min-size is above --max-size");
  for (int i = 0; i < arguments->excluded.count; i++)
    for (int j = 0; j < arguments->required.count; j++)
      if (strcmp(arguments->excluded.texts[i], arguments->required.texts[j]) == 0)
        return REFUSE("\"%s\" is both required and excluded", arguments->required.texts[j]);
  return NULL;
}

// An unknown item is refused if `option` needs it, and otherwise only mentioned.
static Status select_items(Call *call, const Names *names, Texts texts, const char *option, bool needed,
                           Selection *selection) {
  int32_t *found = NEW(&call->memory, int32_t, texts.count);
  TRY(arena_status(&call->memory));
  *selection = (Selection){found, 0};
  for (int i = 0; i < texts.count; i++) {
    int32_t name = 0;
    while (name < names->count && strcmp(name_text(names, name), texts.texts[i]) != 0) name++;
    if (name < names->count)
      found[selection->count++] = name;
    else if (needed)
      return REFUSE("%s: there is no item \"%s\", which %s names", call->operands[0], texts.texts[i], option);
    else
      job_say(call->job, "%s has no item \"%s\" to exclude", call->operands[0], texts.texts[i]);
  }
  return NULL;
}

static Status run_query(Call *call, Query *query) {
  const MiningArguments *arguments = mining_arguments(call);
  SCOPED Arena input = {0};
  SCOPED_TRANSACTIONS Transactions transactions = {0};
  TRY(call_open_depot(call));
  query->allowance = call_allowance(call);
  TRY(call_open_checkpoint(call, NULL));
  TRY(itemsets_check_output(&call->checkpoint, query, &call->output));
  job_expect(call->job, 0);
  TRY(call_read_transactions(call, &input, false, &transactions));
  TRY(select_items(call, &transactions.names, arguments->required, "--require", true, &query->required));
  TRY(select_items(call, &transactions.names, arguments->consequents, "--consequent", true,
                   &query->consequents));
  TRY(select_items(call, &transactions.names, arguments->excluded, "--exclude", false, &query->excluded));
  TRY(itemsets_mine(&call->checkpoint, &transactions, query, &call->output));
  return arguments->count_only ? call_print_result(call, &call->output) : NULL;
}

static Status run_mine(Call *call) {
  const MiningArguments *arguments = mining_arguments(call);
  Query query;
  if (arguments->closed && arguments->maximal) return REFUSE("give --closed or --maximal, not both");
  TRY(read_thresholds(arguments,
                      arguments->closed    ? GOAL_CLOSED
                      : arguments->maximal ? GOAL_MAXIMAL
                                           : GOAL_ALL,
                      &query));
  TRY(names_hdf5(call->output.path) && !arguments->count_only ? call_check_hdf5(call)
                                                              : call_check_table(call));
  return run_query(call, &query);
}

static Status run_rules(Call *call) {
  const MiningArguments *arguments = mining_arguments(call);
  Query query;
  TRY(read_thresholds(arguments, GOAL_RULES, &query));
  if (!read_share(arguments->min_confidence, &query.goal.confidence))
    return REFUSE("--min-confidence takes a share from 0 to 1, such as 0.9 or 90%%, not \"%s\"",
                  arguments->min_confidence);
  if (!ratio_parse(arguments->min_lift, LIFT_DIGITS, &query.lift))
    return REFUSE("--min-lift takes a number from 0 up with at most %d digits, not \"%s\"", LIFT_DIGITS,
                  arguments->min_lift);
  query.goal.max_consequent = arguments->max_consequent;
  query.order = arguments->sort;
  bool top_sets_threshold =
      arguments->max_consequent == 1 &&
      (query.order == UNSORTED || query.order == COLUMN_COUNT || query.order == COLUMN_SUPPORT);
  if (!arguments->min_support && arguments->min_count < 0 && !top_sets_threshold)
    return REFUSE(
        "give --min-support or --min-count; --top replaces them only for the most frequent rules with one "
        "consequent");
  TRY(call_check_table(call));
  return run_query(call, &query);
}

const Command itemsets_mine_command = {
    "itemsets mine",
    {"TRANSACTIONS",
     "Find the sets of items that often occur together",
     "lode itemsets mine groceries.csv --min-support 1% -o itemsets.tsv",
     {THRESHOLD_OPTIONS, MINE_OPTIONS, LAYOUT_OPTIONS, TRANSACTION_TEXT_OPTIONS, MEMORY_OPTIONS,
      SCRATCH_OPTIONS, CHECKPOINT_OPTIONS, RUN_OPTIONS}},
    1,
    1,
    run_mine,
    sizeof(MiningArguments)};

const Command itemsets_rules_command = {
    "itemsets rules",
    {"TRANSACTIONS",
     "Find association rules: who has these items tends to have those",
     "lode itemsets rules survey.csv --layout table --min-count 500 --min-confidence 0.9",
     {THRESHOLD_OPTIONS, RULE_OPTIONS, TABLE_OPTIONS, LAYOUT_OPTIONS, TRANSACTION_TEXT_OPTIONS,
      MEMORY_OPTIONS, SCRATCH_OPTIONS, CHECKPOINT_OPTIONS, RUN_OPTIONS}},
    1,
    1,
    run_rules,
    sizeof(MiningArguments)};
