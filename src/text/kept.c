#include "text/kept.h"

#include <stdlib.h>

#include "io/checkpoint/records.h"

Status kept_tokens_open(KeptTokens *kept) {
  const Source *source = shelves_saved(&kept->shelves, "stretches");
  kept->own = (Reading){.shelf = kept->shelves.first + SHELF_TOKENS};
  if (!source) return NULL;
  TRY(records_recall(source, &kept->memory, "stretches", &kept->stretches, &kept->shared_count,
                     sizeof(Stretch)));
  kept->stretch_room = kept->stretch_count = kept->shared_count;
  return records_recall(source, &kept->memory, "readings", &kept->earlier, &kept->earlier_count,
                        sizeof(Reading));
}

void kept_tokens_free(KeptTokens *kept) {
  shelves_close(&kept->shelves);
  arena_free(&kept->memory);
}

Status kept_tokens_start(KeptTokens *kept, int64_t file, int64_t offset) {
  if (kept->stretch_count == kept->stretch_room)
    kept->stretches = arena_resize(&kept->memory, kept->stretches, kept->stretch_count,
                                   kept->stretch_room = 2 * kept->stretch_room + 1, sizeof(Stretch));
  TRY(arena_status(&kept->memory));
  kept->stretches[kept->stretch_count++] = (Stretch){file, offset, shelves_end(&kept->shelves, SHELF_TOKENS)};
  return NULL;
}

Status kept_tokens_append(KeptTokens *kept, const int32_t *tokens, int64_t count) {
  return shelves_append(&kept->shelves, &kept->stretches[kept->stretch_count - 1].tokens, tokens,
                        count * (int64_t)sizeof *tokens);
}

static int by_place(const void *first, const void *second) {
  const Stretch *a = first, *b = second;
  if (a->file != b->file) return a->file < b->file ? -1 : 1;
  return (a->offset > b->offset) - (a->offset < b->offset);
}

Status kept_tokens_share(KeptTokens *kept, Comm *comm) {
  int64_t first = comm->rank == 0 ? 0 : kept->shared_count,
          *starts = NEW(&kept->memory, int64_t, comm->size + 1);
  TRY(arena_status(&kept->memory));
  TRY(comm_starts(comm, kept->stretch_count - first, starts));
  Stretch *all = NEW(&kept->memory, Stretch, starts[comm->size]);
  TRY(arena_status(&kept->memory));
  for (int64_t i = first; i < kept->stretch_count; i++)
    all[starts[comm->rank] + i - first] = kept->stretches[i];
  TRY(comm_share(comm, all, starts, sizeof *all));
  int64_t count = 0;
  for (int64_t i = 0; i < starts[comm->size]; i++)
    if (all[i].tokens.offset < all[i].tokens.end) all[count++] = all[i];
  qsort(all, count, sizeof *all, by_place);
  kept->stretches = all;
  kept->stretch_room = kept->stretch_count = kept->shared_count = count;
  return NULL;
}

Status kept_put_spellings(KeptTokens *kept, Reading *reading, const WordList *spellings) {
  enum { BUFFER_BYTES = 256 << 10 };
  SCOPED Arena scratch = {0};
  char *buffer = NEW(&scratch, char, BUFFER_BYTES + PACKED_WORD_BYTES + STORED_BYTES_LIMIT), *to = buffer;
  TRY(arena_status(&scratch));
  reading->spellings = spellings->count;
  reading->words = shelves_end(&kept->shelves, SHELF_WORDS);
  for (int64_t i = 0; i < spellings->count; i++) {
    to = word_pack(to, spellings->words[i], spellings->counts[i]);
    if (to - buffer < BUFFER_BYTES && i + 1 < spellings->count) continue;
    TRY(shelves_append(&kept->shelves, &reading->words, buffer, to - buffer));
    to = buffer;
  }
  return NULL;
}

Status kept_put_places(KeptTokens *kept, Reading *reading, const int32_t *places) {
  reading->words = shelves_end(&kept->shelves, SHELF_WORDS);
  return shelves_append(&kept->shelves, &reading->words, places,
                        reading->spellings * (int64_t)sizeof *places);
}

static Status get_words(KeptTokens *kept, Arena *arena, const Reading *reading, char **bytes) {
  Extent words = reading->words;
  *bytes = NEW(arena, char, words.end - words.offset + WORD_PADDING);
  TRY(arena_status(arena));
  return shelves_read(&kept->shelves, words.shelf, *bytes, words.offset, words.end - words.offset);
}

Status kept_get_spellings(KeptTokens *kept, Arena *arena, const Reading *reading, WordList *spellings) {
  char *bytes = NULL;
  TRY(get_words(kept, arena, reading, &bytes));
  return word_list_unpack(arena, bytes, reading->spellings, spellings);
}

Status kept_get_places(KeptTokens *kept, Arena *arena, int64_t shelf, int32_t **places) {
  *places = kept->words;
  for (int64_t i = 0; i < kept->earlier_count; i++)
    if (kept->earlier[i].shelf == shelf) return get_words(kept, arena, &kept->earlier[i], (char **)places);
  return NULL;
}

Status kept_tokens_save(KeptTokens *kept, Store *store, Arena *arena) {
  bool is_first = store->comm->rank == 0;
  int64_t first = is_first ? 0 : kept->shared_count, count = 0;
  Reading *readings = NEW(arena, Reading, kept->earlier_count + 1);
  TRY(arena_status(arena));
  if (kept->words && kept->own.words.end == 0) TRY(kept_put_places(kept, &kept->own, kept->words));
  for (; is_first && count < kept->earlier_count; count++) readings[count] = kept->earlier[count];
  if (kept->shelves.spools[SHELF_TOKENS].size) readings[count++] = kept->own;
  TRY(records_store(store, arena, "readings", readings, count, sizeof *readings));
  TRY(records_store(store, arena, "stretches", kept->stretches + first, kept->stretch_count - first,
                    sizeof(Stretch)));
  return shelves_save(&kept->shelves);
}
