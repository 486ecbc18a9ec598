#include "text/lexicon.h"

#include <omp.h>
#include <string.h>

#include "core/cpu/backend.h"

enum { LEAST_WORDS = 256, MOST_WORDS = 1 << 30, SUPPLY_STEP = 128, AHEAD = 16 };

KERNEL_TABLE(TextKernels, text_kernels_single)

const TextKernels *text_kernels(const Device *device) { return text_kernels_single_on(device); }

Status lexicon_create(Arena *arena, int64_t words, int64_t cells, WordTable *table) {
  if (words > MOST_WORDS)
    return REFUSE("a rank meets more than %d distinct words; use more ranks", MOST_WORDS);
  int64_t room = LEAST_WORDS;
  while (room < words) room *= 2;
  *table = (WordTable){.slots = NEW(arena, WordSlot, 2 * room),
                       .cells = NEW(arena, uint64_t, cells + WORD_PADDING / CELL_BYTES),
                       .places = NEW(arena, uint64_t, room),
                       .counts = NEW(arena, uint64_t, room),
                       .used = NEW(arena, WordUse, 1),
                       .word_room = room,
                       .cell_room = cells};
  return arena_status(arena);
}

static int64_t room_for(uint64_t used, uint64_t room) {
  return (int64_t)(used > room - room / 16 ? 2 * larger((int64_t)room, (int64_t)used / 2 + 1)
                                           : (int64_t)room);
}

Status lexicon_grow(Arena *arena, WordTable *table, bool *overflowed) {
  Device *device = arena->device;
  const WordTable old = *table;
  WordUse used;
  TRY(device_download(device, &used, old.used, 0, sizeof used));
  *overflowed = used.words > old.word_room || used.cells > old.cell_room;
  int64_t words = room_for(used.words, old.word_room), cells = room_for(used.cells, old.cell_room);
  if (words == (int64_t)old.word_room && cells == (int64_t)old.cell_room) return NULL;
  TRY(lexicon_create(arena, words, larger(cells, (int64_t)(old.cell_room / old.word_room) * words), table));
  table->ignored_hash_bits = old.ignored_hash_bits;
  device_copy(device, table->cells, old.cells, old.cell_room * sizeof *old.cells);
  device_copy(device, table->places, old.places, old.word_room * sizeof *old.places);
  device_copy(device, table->counts, old.counts, old.word_room * sizeof *old.counts);
  device_copy(device, table->used, old.used, sizeof used);
  text_kernels(device)->rehash(device, table, old.slots, 2 * (int64_t)old.word_room);
  TRY(device_finish(device));
  const void *parts[] = {old.slots, old.cells, old.places, old.counts, old.used};
  for (int i = 0; i < LENGTH(parts); i++) arena_release(arena, parts[i]);
  return NULL;
}

static Status list_words(Arena *arena, const WordTable *table, WordList *list) {
  int64_t count = (int64_t)table->used->words;
  *list = (WordList){count, NEW(arena, Span, count), (int64_t *)table->counts};
  TRY(arena_status(arena));
#pragma omp parallel for
  for (int64_t i = 0; i < count; i++)
    if (table->counts[i])
      list->words[i] = (Span){(const char *)(table->cells + (table->places[i] >> LENGTH_BITS)),
                              place_length(table->places[i])};
  return NULL;
}

Status lexicon_list(Device *device, Arena *arena, const WordTable *table, WordList *list) {
  if (!device_is_gpu(device)) return list_words(arena, table, list);
  WordUse used;
  TRY(device_download(device, &used, table->used, 0, sizeof used));
  WordTable host = {.cells = NEW(arena, uint64_t, (int64_t)used.cells + WORD_PADDING / CELL_BYTES),
                    .places = NEW(arena, uint64_t, (int64_t)used.words),
                    .counts = NEW(arena, uint64_t, (int64_t)used.words),
                    .used = &used};
  TRY(arena_status(arena));
  TRY(device_download(device, host.cells, table->cells, 0, used.cells * sizeof *host.cells));
  TRY(device_download(device, host.places, table->places, 0, used.words * sizeof *host.places));
  TRY(device_download(device, host.counts, table->counts, 0, used.words * sizeof *host.counts));
  return list_words(arena, &host, list);
}

static uint64_t hash_of(const WordTable *table, Span word) {
  return table_hash(table, (const uint8_t *)word.bytes, (int)word.length);
}

static void number_all(const WordTable *table, const WordList *list, bool adding, int32_t *numbers) {
#pragma omp parallel
  {
    WordSupply supply = {.step = SUPPLY_STEP};
#pragma omp for
    for (int64_t i = 0; i < list->count; i++) {
      Span word = list->words[i];
      __builtin_prefetch(slot_at(table, hash_of(table, list->words[smaller(i + AHEAD, list->count - 1)])));
      numbers[i] = !word.length ? NO_WORD
                                : word_number(table, adding ? &supply : NULL, (const uint8_t *)word.bytes,
                                              (int)word.length, hash_of(table, word));
    }
  }
}

Status lexicon_from_list(Arena *arena, const WordList *list, WordTable *table, int32_t **numbers) {
  int64_t words = 0, cells = 0, threads = omp_get_max_threads();
#pragma omp parallel for reduction(+ : words, cells)
  for (int64_t i = 0; i < list->count; i++) {
    words += list->words[i].length > 0;
    cells += divide_up((int64_t)list->words[i].length, CELL_BYTES);
  }
  // A supply wastes fewer cells than the word that it has no room for, and what it holds at the end.
  *numbers = NEW(arena, int32_t, list->count);
  TRY(lexicon_create(arena, words + threads * SUPPLY_STEP, 2 * cells + threads * SUPPLY_STEP, table));
  number_all(table, list, true, *numbers);
  return NULL;
}

char *word_pack(char *to, Span word, int64_t count) {
  to = mempcpy(mempcpy(to, &count, sizeof count), &(uint16_t){(uint16_t)word.length}, sizeof(uint16_t));
  return word.length ? mempcpy(to, word.bytes, word.length) : to;
}

Status word_list_unpack(Arena *arena, const char *bytes, int64_t count, WordList *list) {
  *list = (WordList){count, NEW(arena, Span, count), NEW(arena, int64_t, count)};
  TRY(arena_status(arena));
  for (int64_t i = 0; i < count; i++) {
    uint16_t length = 0;
    memcpy(&list->counts[i], bytes, sizeof(int64_t));
    memcpy(&length, bytes + sizeof(int64_t), sizeof length);
    list->words[i] = (Span){bytes + PACKED_WORD_BYTES, length};
    bytes += PACKED_WORD_BYTES + length;
  }
  return NULL;
}

Status word_list_merge(Arena *arena, const WordList *list, WordList *merged) {
  WordTable table;
  int32_t *numbers = NULL;
  TRY(lexicon_from_list(arena, list, &table, &numbers));
#pragma omp parallel for
  for (int64_t i = 0; i < list->count; i++)
    if (numbers[i] >= 0) shared_add(&table.counts[numbers[i]], list->counts[i]);
  arena_release(arena, numbers);
  arena_release(arena, table.slots);
  return list_words(arena, &table, merged);
}

Status word_list_match(const WordList *list, const WordList *known, int32_t *places, int64_t *repeated) {
  SCOPED Arena scratch = {0};
  WordTable table;
  int32_t *numbers = NULL;
  TRY(lexicon_from_list(&scratch, known, &table, &numbers));
  int32_t *place_plus_one = NEW(&scratch, int32_t, (int64_t)table.word_room);
  TRY(arena_status(&scratch));
  *repeated = -1;
  for (int32_t i = 0; i < known->count; i++) {
    if (numbers[i] < 0) continue;
    if (place_plus_one[numbers[i]] && *repeated < 0) *repeated = i;
    place_plus_one[numbers[i]] = i + 1;
  }
  number_all(&table, list, false, places);
#pragma omp parallel for
  for (int64_t i = 0; i < list->count; i++)
    if (places[i] >= 0) places[i] = place_plus_one[places[i]] - 1;
  return NULL;
}
