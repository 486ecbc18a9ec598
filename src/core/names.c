#include "core/names.h"

#include "core/name_table.h"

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

static Status match_through(NameTable *table, const Names *names, const Names *known, int32_t *numbers) {
  SCOPED Arena scratch = {0};
  int32_t *known_codes = NEW(&scratch, int32_t, known->count);
  TRY(arena_status(&scratch));
  TRY(name_table_add_all(table, known, known_codes));
  TRY(name_table_add_all(table, names, numbers));
  int32_t *place_plus_one = NEW(&scratch, int32_t, name_table_code_limit(table));
  TRY(arena_status(&scratch));
  for (int32_t i = 0; i < known->count; i++) place_plus_one[known_codes[i]] = i + 1;
  for (int32_t i = 0, next = known->count; i < names->count; i++)
    numbers[i] = place_plus_one[numbers[i]] ? place_plus_one[numbers[i]] - 1 : next++;
  return NULL;
}

Status names_match(Arena *arena, const Names *names, const Names *known, int32_t **numbers) {
  SCOPED_TABLE NameTable *table = NULL;
  *numbers = NEW(arena, int32_t, names->count);
  TRY(arena_status(arena));
  TRY(name_table_create(&table));
  return match_through(table, names, known, *numbers);
}

Status names_unite(Arena *arena, const Names *first, const Names *second, Names *both) {
  SCOPED_TABLE NameTable *table = NULL;
  TRY(name_table_create(&table));
  TRY(name_table_add_all(table, first, NULL));
  TRY(name_table_add_all(table, second, NULL));
  return name_table_number(table, arena, both, NULL, 0);
}
