#include "core/names.h"

#include "core/name_table.h"

enum { UNMATCHED = -1 };

Status names_from_spans(Arena *arena, const Span *spans, int64_t count, Names *names) {
  *names = (Names){.count = (int32_t)count, .offsets = NEW(arena, int64_t, count + 1)};
  TRY(arena_status(arena));
  for (int64_t i = 0; i < count; i++)
    names->offsets[i + 1] = names->offsets[i] + (int64_t)spans[i].length + 1;
  names->bytes = NEW(arena, char, names->offsets[count]);
  TRY(arena_status(arena));
#pragma omp parallel for
  for (int64_t i = 0; i < count; i++)
    memcpy(names->bytes + names->offsets[i], spans[i].bytes, spans[i].length);
  return NULL;
}

Status names_select(Arena *arena, const Names *names, const int64_t *weights, Names *kept) {
  SCOPED Arena scratch = {0};
  Span *spans = NEW(&scratch, Span, names->count);
  TRY(arena_status(&scratch));
  int32_t count = 0;
  for (int32_t i = 0; i < names->count; i++)
    if (weights[i]) spans[count++] = name_span(names, i);
  return names_from_spans(arena, spans, count, kept);
}

static bool is_in_order(const Names *names) {
  int in_order = 1;
#pragma omp parallel for reduction(& : in_order)
  for (int32_t i = 1; i < names->count; i++)
    in_order &= name_compare(name_span(names, i - 1), name_span(names, i)) < 0;
  return in_order;
}

// Lists that are matched mostly run side by side, so each search starts just after the last one ended.
static void match_in_order(const Names *names, const Names *known, int32_t *numbers) {
  int64_t next = 0;
#pragma omp parallel for firstprivate(next)
  for (int32_t i = 0; i < names->count; i++) {
    Span name = name_span(names, i);
    numbers[i] = UNMATCHED;
    for (int64_t low = 0, high = known->count, at = smaller(next, high - 1), step = 1; low < high;
         step *= 2) {
      int order = name_compare(name, name_span(known, at));
      next = at + (order >= 0);
      if (order == 0) numbers[i] = (int32_t)at;
      if (order >= 0) low = at + 1;
      if (order <= 0) high = at;
      int64_t middle = (low + high) / 2;
      at = order > 0 ? smaller(at + step, middle) : larger(at - step, middle);
    }
  }
}

static Status match_by_hash(const Names *names, const Names *known, int32_t *numbers) {
  SCOPED Arena scratch = {0};
  SCOPED_TABLE NameTable *table = NULL;
  int32_t *known_codes = NEW(&scratch, int32_t, known->count);
  TRY(arena_status(&scratch));
  TRY(name_table_create(&table));
  TRY(name_table_add_all(table, known, known_codes));
  TRY(name_table_add_all(table, names, numbers));
  int32_t *place_plus_one = NEW(&scratch, int32_t, name_table_code_limit(table));
  TRY(arena_status(&scratch));
  for (int32_t i = 0; i < known->count; i++) place_plus_one[known_codes[i]] = i + 1;
  for (int32_t i = 0; i < names->count; i++) numbers[i] = place_plus_one[numbers[i]] - 1;
  return NULL;
}

Status names_match(Arena *arena, const Names *names, const Names *known, int32_t **numbers) {
  *numbers = NEW(arena, int32_t, names->count);
  TRY(arena_status(arena));
  if (is_in_order(known))
    match_in_order(names, known, *numbers);
  else
    TRY(match_by_hash(names, known, *numbers));
  for (int32_t i = 0, next = known->count; i < names->count; i++)
    if ((*numbers)[i] == UNMATCHED) (*numbers)[i] = next++;
  return NULL;
}

Status names_unite(Arena *arena, const Names *first, const Names *second, Names *both) {
  SCOPED Arena scratch = {0};
  SCOPED_TABLE NameTable *table = NULL;
  if (!is_in_order(first) || !is_in_order(second)) {
    TRY(name_table_create(&table));
    TRY(name_table_add_all(table, first, NULL));
    TRY(name_table_add_all(table, second, NULL));
    return name_table_number(table, arena, both, NULL, 0);
  }
  Span *spans = NEW(&scratch, Span, (int64_t)first->count + second->count);
  TRY(arena_status(&scratch));
  int64_t count = 0;
  for (int32_t a = 0, b = 0; a < first->count || b < second->count;) {
    int order = a == first->count    ? 1
                : b == second->count ? -1
                                     : name_compare(name_span(first, a), name_span(second, b));
    spans[count++] = order <= 0 ? name_span(first, a) : name_span(second, b);
    a += order <= 0;
    b += order >= 0;
  }
  return names_from_spans(arena, spans, count, both);
}
