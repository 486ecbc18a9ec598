// Cuts text into tokens, and numbers and counts the words.
#include <omp.h>

#include "text/builds.h"

// A thread takes a slice at a time, and looks its words up in groups whose slots it has asked for early.
enum { SLICE_BYTES = 32 << 10, GROUP = 64 };

typedef struct {
  const uint8_t *at;
  uint64_t hash;
  int length;
  int32_t *token;
} Pending;

static int64_t cut_slice(const Cut *cut, int64_t first, int32_t *tokens, WordSupply *supply,
                         CutTally *tally) {
  const uint8_t *kinds = cut->kinds, *at = cut->text + first;
  const uint8_t *end = cut->text + smaller(first + SLICE_BYTES, cut->bytes);
  const WordTable table = cut->table;
  int32_t *next = tokens;
  for (bool after_word = false; at < end;) {
    Pending group[GROUP];
    int count = 0;
    while (count < GROUP && at < end) {
      // Most words follow one space.
      at += after_word && *at == ' ';
      if (at == end) break;
      if (after_word ? character_at(kinds, at).kind == KIND_GAP : !starts_token(kinds, at)) {
        after_word = false;
        at++;
        continue;
      }
      Token token = token_at(kinds, at);
      after_word = is_word(token);
      if (after_word) {
        group[count] = (Pending){at, table_hash(&table, at, token.length), token.length, next};
        __builtin_prefetch(slot_at(&table, group[count++].hash));
      } else {
        *next = token.kind == KIND_BREAK ? DOCUMENT_END : NO_WORD;
        tally->too_long += token.kind == KIND_TOO_LONG;
        if (token.kind == KIND_INVALID && !tally->invalid++)
          tally->first_invalid = cut->text + cut->bytes - at;
      }
      next++;
      at += token.length;
    }
    for (const Pending *word = group; word < group + count; word++)
      *word->token = word_number(&table, supply, word->at, word->length, word->hash);
  }
  return next - tokens;
}

void VARIANT(cut_text)(Device *device, const Cut *cut) {
  int64_t slices = divide_up(cut->bytes, SLICE_BYTES);
  int threads = (int)larger(1, smaller(slices, omp_get_max_threads()));
  size_t total = 0, starts_at = workspace_part(&total, (slices + 1) * sizeof(int64_t));
  size_t drafts_at = workspace_part(&total, cut->bytes * sizeof(int32_t));
  char *workspace = device_workspace(device, total);
  if (!workspace) return;
  int64_t *starts = (int64_t *)(workspace + starts_at);
  int32_t *drafts = (int32_t *)(workspace + drafts_at);
  CutTally *sum = cut->tally;
  *sum = (CutTally){0};
  starts[0] = 0;
#pragma omp parallel if (threads > 1)
  {
    // What is left of a supply is lost, so a short text takes little at a time.
    WordSupply supply = {.step = larger(1, smaller(128, 4 * slices / threads))};
    CutTally tally = {0};
#pragma omp for schedule(monotonic : dynamic)
    for (int64_t slice = 0; slice < slices; slice++)
      starts[slice + 1] = cut_slice(cut, slice * SLICE_BYTES, drafts + slice * SLICE_BYTES, &supply, &tally);
#pragma omp critical
    *sum = (CutTally){0, sum->too_long + tally.too_long, sum->invalid + tally.invalid,
                      larger((int64_t)sum->first_invalid, (int64_t)tally.first_invalid)};
#pragma omp single
    for (int64_t slice = 0; slice < slices; slice++) starts[slice + 1] += starts[slice];
#pragma omp for nowait
    for (int64_t slice = 0; slice < slices; slice++)
      memcpy(cut->tokens + starts[slice], drafts + slice * SLICE_BYTES,
             (starts[slice + 1] - starts[slice]) * sizeof *drafts);
  }
  sum->tokens = starts[slices];
}

// Each thread combines a word's counts in its own cache, until another word needs the place.
void VARIANT(count_words)(Device *device, const WordTable *table, const int32_t *tokens, int64_t count) {
  enum { PLACES = 1 << 13, AHEAD = 32 };
#pragma omp parallel if (count > 4 * PLACES)
  {
    struct {
      int32_t word;
      uint32_t count;
    } cache[PLACES] = {0}, *place;
#pragma omp for nowait
    for (int64_t i = 0; i < count; i++) {
      int32_t later = tokens[smaller(i + AHEAD, count - 1)], word = tokens[i];
      if (word < 0) continue;
      place = &cache[(uint32_t)later % PLACES];
      __builtin_prefetch(place->word == later ? (void *)place : &table->counts[place->word], 1);
      place = &cache[word % PLACES];
      if (place->word != word) {
        if (place->count) shared_add(&table->counts[place->word], place->count);
        place->word = word;
        place->count = 0;
      }
      place->count++;
    }
    for (place = cache; place < cache + PLACES; place++)
      if (place->count) shared_add(&table->counts[place->word], place->count);
  }
}

void VARIANT(rehash_words)(Device *device, const WordTable *table, const WordSlot *old, int64_t old_count) {
#pragma omp parallel for
  for (int64_t i = 0; i < old_count; i++) slot_move(table, old[i]);
}
