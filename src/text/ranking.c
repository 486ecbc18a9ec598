#include "text/ranking.h"

#include <omp.h>
#include <stdlib.h>

#include "core/key_sort.h"

typedef struct {
  int64_t words, bytes;
} Load;

// Not by the low bits, which choose the slot in the owner's table.
static int owner_of(Span word, int ranks) {
  return (int)((word_hash((const uint8_t *)word.bytes, (int)word.length) >> 32) % ranks);
}

// Makes `parts` parcels of the words that reach `min_count`, by owner.
static Status pack(Arena *arena, const WordList *list, int64_t min_count, int parts, Load *loads,
                   char **parcels) {
  for (int64_t i = 0; i < list->count; i++) {
    if (!list->words[i].length || list->counts[i] < min_count) continue;
    Load *load = &loads[owner_of(list->words[i], parts)];
    load->words++;
    load->bytes += PACKED_WORD_BYTES + (int64_t)list->words[i].length;
  }
  char **next = NEW(arena, char *, parts);
  for (int part = 0; next && part < parts; part++)
    next[part] = parcels[part] = NEW(arena, char, loads[part].bytes);
  TRY(arena_status(arena));
  for (int64_t i = 0; i < list->count; i++) {
    Span word = list->words[i];
    if (!word.length || list->counts[i] < min_count) continue;
    char **to = &next[owner_of(word, parts)];
    *to = word_pack(*to, word, list->counts[i]);
  }
  return NULL;
}

// Sends each word that reaches `min_count` to its owner, or to every rank.
static Status send_words(Comm *comm, Arena *arena, const WordList *list, int64_t min_count, bool to_all,
                         WordList *received) {
  SCOPED Arena scratch = {0};
  int ranks = comm->size;
  Load *out = NEW(&scratch, Load, ranks), *in = NEW(&scratch, Load, ranks), total = {0};
  char **parcels = NEW(&scratch, char *, ranks);
  Message *sends = NEW(&scratch, Message, ranks), *receives = NEW(&scratch, Message, ranks);
  TRY(arena_status(&scratch));
  TRY(pack(&scratch, list, min_count, to_all ? 1 : ranks, out, parcels));
  for (int rank = 0; rank < ranks; rank++) {
    sends[rank] = (Message){rank, &out[to_all ? 0 : rank], sizeof *out};
    receives[rank] = (Message){rank, &in[rank], sizeof *in};
  }
  TRY(comm_exchange(comm, sends, ranks, receives, ranks));
  for (int rank = 0; rank < ranks; rank++)
    total = (Load){total.words + in[rank].words, total.bytes + in[rank].bytes};
  char *bytes = NEW(arena, char, total.bytes + WORD_PADDING), *at = bytes;
  TRY(arena_status(arena));
  for (int rank = 0; rank < ranks; at += in[rank++].bytes) {
    sends[rank] = (Message){rank, parcels[to_all ? 0 : rank], out[to_all ? 0 : rank].bytes};
    receives[rank] = (Message){rank, at, in[rank].bytes};
  }
  TRY(comm_exchange(comm, sends, ranks, receives, ranks));
  arena_free(&scratch);
  return word_list_unpack(arena, bytes, total.words, received);
}

// The falling count, and then the cells in the order of their bytes.
static uint64_t key_at(const void *context, const void *thing, int level) {
  const WordList *list = context;
  const Span *word = thing;
  if (level == 0) return ~(uint64_t)list->counts[word - list->words];
  if ((size_t)(level - 1) * CELL_BYTES >= word->length) return 0;
  return __builtin_bswap64(
      word_cell((const uint8_t *)word->bytes, (int)word->length, (level - 1) * CELL_BYTES));
}

static Status put_in_order(Arena *arena, const WordList *list, int64_t min_count, WordList *ranked) {
  SCOPED Arena scratch = {0};
  int parts = omp_get_max_threads();
  int64_t *starts = NEW(&scratch, int64_t, parts + 1);
  TRY(arena_status(&scratch));
#pragma omp parallel for
  for (int part = 0; part < parts; part++) {
    int64_t found = 0, end = share_start(list->count, parts, part + 1);
    for (int64_t i = share_start(list->count, parts, part); i < end; i++)
      found += list->words[i].length && list->counts[i] >= min_count;
    starts[part + 1] = found;
  }
  for (int part = 0; part < parts; part++) starts[part + 1] += starts[part];
  int64_t count = starts[parts];
  Sortable *kept = NEW(&scratch, Sortable, count);
  *ranked = (WordList){count, NEW(arena, Span, count), NEW(arena, int64_t, count)};
  TRY(arena_status(&scratch));
  TRY(arena_status(arena));
#pragma omp parallel for
  for (int part = 0; part < parts; part++)
    for (int64_t i = share_start(list->count, parts, part), at = starts[part]; at < starts[part + 1]; i++)
      if (list->words[i].length && list->counts[i] >= min_count) kept[at++].thing = &list->words[i];
  TRY(sort_by_keys(kept, count, &(Keys){key_at, list, 2 + STORED_BYTES_LIMIT / CELL_BYTES}));
#pragma omp parallel for
  for (int64_t i = 0; i < count; i++) {
    const Span *word = kept[i].thing;
    ranked->words[i] = *word;
    ranked->counts[i] = list->counts[word - list->words];
  }
  return NULL;
}

Status words_rank(Comm *comm, Arena *arena, const WordList *own, bool has_repeats, int64_t min_count,
                  WordList *ranked) {
  SCOPED Arena scratch = {0};
  WordList received = *own, merged = *own, all = {0};
  if (comm->size > 1) TRY(send_words(comm, &scratch, own, 1, false, &received));
  if (comm->size > 1 || has_repeats)
    TRY(word_list_merge(comm->size > 1 ? &scratch : arena, &received, &merged));
  // Parts that arrive in order leave little to sort.
  if (comm->size > 1) TRY(put_in_order(&scratch, &merged, min_count, &received));
  if (comm->size > 1) TRY(send_words(comm, arena, &received, min_count, true, &all));
  arena_free(&scratch);
  return put_in_order(arena, comm->size > 1 ? &all : &merged, min_count, ranked);
}
