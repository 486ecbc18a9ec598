#include "io/datasets/lists.h"

#include <sys/stat.h>

#include "io/output.h"

static Status match_list(Comm *comm, const char *path, const TripleOptions *options, const Names *names,
                         int64_t *listed, ListTally *tally) {
  SCOPED Arena scratch = {0};
  Triples triples;
  int32_t *numbers = NULL;
  TRY(triples_read(comm, &scratch, path, options, &triples));
  TRY(names_match(&scratch, names, &triples.row_names, &numbers));
  tally->found = 0;
  for (int32_t i = 0; i < names->count; i++) tally->found += listed[i] = numbers[i] < triples.row_names.count;
  tally->unknown = triples.row_names.count - tally->found;
  return NULL;
}

Status list_read(Comm *comm, const char *path, const char *encoding, const Names *names, int64_t *listed,
                 ListTally *tally) {
  // One column gives no clue to the separator, and a name may hold spaces and commas.
  TripleOptions options = {encoding, .separator = has_extension(path, ".csv") ? ',' : '\t',
                           .topic = TOPIC_ITEMS, .wants_rows_only = true};
  TRY(match_list(comm, path, &options, names, listed, tally));
  struct stat about;
  int64_t can_reread = stat(path, &about) == 0 && S_ISREG(about.st_mode);
  TRY(comm_broadcast(comm, &can_reread, sizeof can_reread));
  // Lines that are no names have further columns.
  options.separator = 0;
  return tally->found || !can_reread ? NULL : match_list(comm, path, &options, names, listed, tally);
}

Status titles_read(Comm *comm, Arena *arena, const char *path, const char *encoding, const Names *names,
                   Names *titles) {
  SCOPED Arena scratch = {0};
  Triples triples;
  int32_t *numbers = NULL;
  TRY(triples_read(comm, &scratch, path, &(TripleOptions){encoding, .topic = TOPIC_ITEMS}, &triples));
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
  bool has_title = false;
  for (int32_t i = 0; i < names->count; i++) {
    spans[i] = title_plus_one[i] ? name_span(&triples.column_names, title_plus_one[i] - 1) : span_of("");
    has_title |= spans[i].length > 0;
  }
  if (!has_title)
    return REFUSE(
        "%s: no line has an item of the model and its title; make them the first two columns, or head them "
        "\"item\" and \"title\"",
        path);
  return names_from_spans(arena, spans, names->count, titles);
}
