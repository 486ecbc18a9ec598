#include "io/transactions/bins.h"

#include <stdlib.h>

#include "core/name_table.h"
#include "io/lines/numbers.h"

typedef struct {
  double number;
  int32_t name;
} Value;

typedef struct {
  const char *path;
  const Names *names;
  const int64_t *counts;
  int bins;
  NameTable *table;
  int32_t *codes;  // By old name: its new one, or negative if it stays.
  Value *values;   // Of the column at hand.
} Binning;

static int compare_values(const void *left, const void *right) {
  const Value *a = left, *b = right;
  return a->number != b->number ? (a->number < b->number ? -1 : 1) : a->name - b->name;
}

// Leaves the count 0 if the column has other text.
static Status collect_values(const Binning *binning, Span column, int64_t *count) {
  const char *ambiguous = NULL, *cause = NULL;
  *count = 0;
  for (int32_t name = 0; name < binning->names->count; name++) {
    Span text = name_span(binning->names, name);
    if (text.length <= column.length || text.bytes[column.length] != '=' ||
        memcmp(text.bytes, column.bytes, column.length) != 0)
      continue;
    Span value = {text.bytes + column.length + 1, text.length - column.length - 1};
    double number = 0;
    if (is_one_of(value, "NA N/A #N/A NaN null None ? ")) continue;
    if (number_parse(value, true, &number)) {
      *count = 0;
      return NULL;
    }
    if (!cause && (cause = number_parse(value, false, &(double){0}))) ambiguous = text.bytes;
    binning->values[(*count)++] = (Value){number, name};
  }
  return cause ? REFUSE("%s: the number in %s %s", binning->path, ambiguous, cause) : NULL;
}

static Status name_bin(const Binning *binning, Span column, const Value *first, const Value *end) {
  SCOPED Arena scratch = {0};
  const char *label = name_text(binning->names, first->name);
  if (end[-1].number != first->number)
    label =
        arena_format(&scratch, "%s..%s", label, name_text(binning->names, end[-1].name) + column.length + 1);
  TRY(arena_status(&scratch));
  int32_t code = 0;
  TRY(name_table_add(binning->table, span_of(label), &code));
  while (first < end) binning->codes[first++->name] = code;
  return NULL;
}

// A number's bin goes by the share of the cells that lie below it.
static Status cut_column(const Binning *binning, Span column) {
  Value *values = binning->values;
  int64_t count = 0, cells = 0, distinct = 0;
  TRY(collect_values(binning, column, &count));
  qsort(values, count, sizeof *values, compare_values);
  for (int64_t i = 0; i < count; i++) {
    cells += binning->counts[values[i].name];
    distinct += i == 0 || values[i].number != values[i - 1].number;
  }
  if (distinct <= binning->bins) return NULL;
  for (int64_t first = 0, end = 0, below = 0; first < count; first = end) {
    int64_t bin = below * binning->bins / cells;
    do below += binning->counts[values[end++].name];
    while (end < count &&
           (values[end].number == values[end - 1].number || below * binning->bins / cells == bin));
    TRY(name_bin(binning, column, values + first, values + end));
  }
  return NULL;
}

Status bins_apply(Comm *comm, Arena *arena, const char *path, const BasketFormat *format, int bins,
                  Transactions *transactions) {
  SCOPED Arena scratch = {0};
  SCOPED_TABLE NameTable *table = NULL;
  Names names = transactions->names;
  Census census;
  TRY(name_table_create(&table));
  TRY(transactions_count(comm, &scratch, transactions, &census));
  Binning binning = {path,
                     &names,
                     census.counts,
                     bins,
                     table,
                     NEW(arena, int32_t, names.count),
                     NEW(&scratch, Value, names.count)};
  TRY(status_first(arena_status(arena), arena_status(&scratch)));
  memset(binning.codes, 0xff, names.count * sizeof(int32_t));
  for (int32_t i = 0; i < format->header.count; i++)
    if (*name_text(&format->header, i)) TRY(cut_column(&binning, name_span(&format->header, i)));
  for (int32_t name = 0; name < names.count; name++)
    if (binning.codes[name] < 0) TRY(name_table_add(table, name_span(&names, name), &binning.codes[name]));
  TRY(name_table_number(table, arena, &transactions->names, binning.codes, names.count));
  transactions->renamed = binning.codes;
  return NULL;
}
