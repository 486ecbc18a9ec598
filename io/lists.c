#include "io/lists.h"

#include "io/output.h"

Status list_read(Comm *comm, const char *path, const char *encoding, const Names *names, int64_t *listed,
                 int64_t *found) {
  SCOPED Arena scratch = {0};
  // One column gives no clue to the separator, and a name may hold spaces.
  TripleOptions options = {encoding, "1,1", has_extension(path, ".csv") ? ',' : '\t', .is_list = true};
  Triples triples;
  int32_t *numbers = NULL;
  TRY(triples_read(comm, &scratch, path, &options, &triples));
  TRY(names_match(&scratch, names, &triples.row_names, &numbers));
  *found = 0;
  for (int32_t i = 0; i < names->count; i++) *found += listed[i] = numbers[i] < triples.row_names.count;
  return NULL;
}

Status titles_read(Comm *comm, Arena *arena, const char *path, const char *encoding, const Names *names,
                   Names *titles) {
  SCOPED Arena scratch = {0};
  Triples triples;
  int32_t *numbers = NULL;
  TRY(triples_read(comm, &scratch, path, &(TripleOptions){encoding, "1,2", .is_list = true}, &triples));
  TRY(names_match(&scratch, &triples.row_names, names, &numbers));
  int64_t *title_plus_one = NEW(&scratch, int64_t, names->count);
  Span *spans = NEW(&scratch, Span, names->count);
  TRY(arena_status(&scratch));
  for (int64_t at = 0; at < triples.pile.held.count; at++) {
    int32_t number = numbers[triples.pile.held.rows[at]];
    if (number < names->count)
      title_plus_one[number] = larger(title_plus_one[number], triples.pile.held.columns[at] + 1);
  }
  TRY(comm_reduce_integers(comm, title_plus_one, names->count, COMM_MAX));
  for (int32_t i = 0; i < names->count; i++)
    spans[i] = title_plus_one[i] ? name_span(&triples.column_names, title_plus_one[i] - 1) : span_of("");
  return names_from_spans(arena, spans, names->count, titles);
}
