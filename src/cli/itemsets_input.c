#include "cli/itemsets.h"
#include "io/hdf5/stored.h"

#define LAYOUT(member) offsetof(LayoutArguments, member)

const Option LAYOUT_OPTIONS[] = {
    {"layout", OPTION_CHOICE, LAYOUT(layout), NULL,
     "How the file lists transactions: a line of items, a row of column=value, an id and an item per line, "
     "or a row of 0 and 1",
     .choices = (const char *const[]){"baskets", "table", "pairs", "flags", NULL}},
    {"no-header", OPTION_FLAG, LAYOUT(no_header),
     .help = "The first line is data; columns are numbered from 1"},
    {"bins", OPTION_INTEGER, LAYOUT(bins), "N", "Cut a table's numeric columns into N quantiles", .lowest = 2,
     .highest = 1000000},
    {0}};

const Option TRANSACTION_TEXT_OPTIONS[] = {
    ENCODING_ROW,
    {"separator", OPTION_TEXT, COMMON(separator), "C",
     .help = "A character, tab or space (default: detected)"},
    {"columns", OPTION_TEXT, COMMON(columns), "A,B,C",
     .help = "The columns to read, by header name or by number from 1; for pairs, the transaction's and the "
             "item's"},
    {0}};

static const LayoutArguments *layout_arguments(const Call *call) {
  return (const LayoutArguments *)call->arguments;
}

Status call_has_transactions(const Call *call, const char *stored_kind, bool *has) {
  const LayoutArguments *arguments = layout_arguments(call);
  *has = arguments->layout != LAYOUT_UNSAID || strcmp(stored_kind, TRANSACTIONS_KIND) == 0;
  if (*has && call->arguments->implicit) return REFUSE("--implicit is for ratings, and not for transactions");
  if (*has || (!arguments->no_header && arguments->bins < 0)) return NULL;
  return REFUSE("--no-header and --bins are for transactions; give --layout too");
}

Allowance call_allowance(const Call *call) {
  return (Allowance){larger(0, call->arguments->memory), call->depot.folder};
}

Status call_read_transactions(Call *call, Arena *arena, bool wants_ids, Transactions *transactions) {
  const LayoutArguments *arguments = layout_arguments(call);
  if (arguments->bins > 0 && arguments->layout != LAYOUT_TABLE) return REFUSE("--bins needs --layout table");
  if (call->arguments->columns && arguments->layout <= LAYOUT_BASKETS)
    return REFUSE("--columns needs --layout table, pairs or flags");
  TripleOptions text;
  TRY(call_triple_options(call, VALUES_IGNORED, TIMES_IGNORED, &text));
  TransactionOptions options = {arguments->layout, text.encoding,        text.columns,
                                text.separator,    arguments->no_header, wants_ids,
                                arguments->bins,   call_allowance(call), text.depot};
  return transactions_read(&call->job->comm, arena, call->operands[0], &options, transactions);
}

Status call_describe_transactions(Call *call, const Transactions *transactions) {
  Census census;
  TRY(transactions_count(&call->job->comm, &call->memory, transactions, &census));
  int64_t items = 0, entries = 0, highest = 0;
  for (int32_t name = 0; name < transactions->names.count; name++) {
    items += census.counts[name] > 0;
    entries += census.counts[name];
    highest = larger(highest, census.counts[name]);
  }
  cJSON *result = call->job->report.result;
  json_set_number(result, "transactions", transactions->total);
  json_set_number(result, "items", (double)items);
  json_set_number(result, "entries", (double)entries);
  json_set_number(result, "highest_count", (double)highest);
  return NULL;
}
