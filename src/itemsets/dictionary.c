#include "itemsets/dictionary.h"

#include <stdlib.h>

typedef struct {
  int32_t count, name;
} Counted;

static int compare_counted(const void *left, const void *right) {
  const Counted *a = left, *b = right;
  return a->count != b->count ? b->count - a->count : a->name - b->name;
}

Status dictionary_build(Arena *arena, const Transactions *transactions, const Census *census,
                        Selection excluded, int64_t top, int32_t *least, Dictionary *dictionary) {
  SCOPED Arena scratch = {0};
  const Names *names = &transactions->names;
  *dictionary = (Dictionary){.items = NEW(arena, int32_t, names->count)};
  Counted *frequent = NEW(&scratch, Counted, names->count);
  TRY(status_first(arena_status(arena), arena_status(&scratch)));
  for (int32_t i = 0; i < excluded.count; i++) dictionary->items[excluded.names[i]] = NO_ITEM;
  int32_t count = 0;
  for (int32_t name = 0; name < names->count; name++) {
    int32_t found = dictionary->items[name] == NO_ITEM ? 0 : (int32_t)census->counts[name];
    dictionary->items[name] = NO_ITEM;
    dictionary->distinct += census->counts[name] > 0;
    dictionary->highest_count = (int32_t)larger(dictionary->highest_count, found);
    if (found >= *least) frequent[count++] = (Counted){found, name};
  }
  qsort(frequent, count, sizeof *frequent, compare_counted);
  if (top > 0 && top <= count) *least = frequent[top - 1].count;
  while (count > 0 && frequent[count - 1].count < *least) count--;

  Span *spans = NEW(&scratch, Span, count);
  dictionary->counts = NEW(arena, int32_t, count);
  TRY(status_first(arena_status(arena), arena_status(&scratch)));
  for (int32_t item = 0; item < count; item++) {
    dictionary->items[frequent[item].name] = item;
    dictionary->counts[item] = frequent[item].count;
    spans[item] = name_span(names, frequent[item].name);
  }
  return names_from_spans(arena, spans, count, &dictionary->names);
}
