#include "itemsets/database.h"

#include <omp.h>
#include <stdlib.h>

// On a GPU, an item gets a bitmap if one transaction in so many has it.
enum { BITMAP_RARITY = 128 };

typedef struct {
  Comm *comm;
  Arena *arena;
  const Transactions *transactions;
  const Census *census;
  int32_t *items;  // By name; NO_ITEM unless it is searched.
  Database *database;
} Building;

// Returns how often the searched items occur.
static int64_t choose_items(Building *building, const DatabasePlan *plan) {
  Database *database = building->database;
  const Dictionary *dictionary = plan->dictionary;
  memcpy(building->items, dictionary->items, building->transactions->names.count * sizeof(int32_t));
  for (int32_t i = 0; i < plan->required.count; i++) {
    int32_t *item = &building->items[plan->required.names[i]];
    if (*item != NO_ITEM) database->required[database->required_count++] = *item;
    *item = NO_ITEM;
  }
  int64_t entries = 0;
  for (int32_t name = 0; name < building->transactions->names.count; name++) {
    int32_t item = building->items[name], count = (int32_t)building->census->counts[name];
    if (item == NO_ITEM) continue;
    if (count < plan->goal->least) {
      building->items[name] = NO_ITEM;
    } else if (count == database->transactions && goal_absorbs(plan->goal)) {
      database->extras[database->extra_count++] = item;
      building->items[name] = NO_ITEM;
    } else {
      entries += database->counts[item] = count;
    }
  }
  for (int32_t item = 0; item < database->width; item++) database->items[item] = item;
  return entries;
}

// A thread gathers one vector of every item at a time. The first of its vectors takes the other items.
static void fill_vector(const Building *building, int64_t vector, uint64_t *tile, uint64_t *to) {
  const Transactions *transactions = building->transactions;
  const Bitmaps *bitmaps = &building->database->bitmaps;
  const int32_t *items = building->items, limit = bitmaps->items;
  memset(tile, 0, (limit + 1) * sizeof(uint64_t[VECTOR_WORDS]));
  for (int64_t bit = 0; bit < smaller(VECTOR_BITS, transactions->count - vector * VECTOR_BITS); bit++) {
    Basket basket = transactions->baskets[vector * VECTOR_BITS + bit];
    const int32_t *names = transactions->entries + basket.start;
    for (int32_t i = 0; i < basket.length; i++) {
      int32_t item = items[names[i]];
      tile[(item < limit ? item + 1 : 0) * VECTOR_WORDS + bit / 64] |= (uint64_t)1 << bit % 64;
    }
  }
  for (int32_t item = 0; item < limit; item++)
    memcpy(to + item * bitmaps->words, tile + (item + 1) * VECTOR_WORDS, sizeof(uint64_t[VECTOR_WORDS]));
}

static Status build_bitmaps(const Building *building) {
  SCOPED Arena scratch = {0};
  Comm *comm = building->comm;
  Bitmaps *bitmaps = &building->database->bitmaps;
  bool is_split = building->database->is_split;
  int64_t vectors = larger(1, divide_up(building->transactions->count, VECTOR_BITS));
  int64_t tile_words = (bitmaps->items + 1) * VECTOR_WORDS, *starts = NEW(&scratch, int64_t, comm->size + 1);
  uint64_t *tiles = NEW(&scratch, uint64_t, tile_words * omp_get_max_threads());
  TRY(arena_status(&scratch));
  TRY(comm_starts(comm, vectors * VECTOR_WORDS, starts));
  bitmaps->words = is_split ? vectors * VECTOR_WORDS : starts[comm->size];
  uint64_t *bits = NEW(building->arena, uint64_t, bitmaps->items * bitmaps->words);
  TRY(arena_status(building->arena));
  bitmaps->bits = bits;
#pragma omp parallel for schedule(dynamic, 8)
  for (int64_t vector = 0; vector < vectors; vector++)
    fill_vector(building, vector, tiles + tile_words * omp_get_thread_num(),
                bits + (is_split ? 0 : starts[comm->rank]) + vector * VECTOR_WORDS);
  for (int32_t item = 0; item < bitmaps->items && !is_split; item++)
    TRY(comm_share(comm, bits + item * bitmaps->words, starts, sizeof *bits));
  return NULL;
}

static int compare_items(const void *a, const void *b) { return *(const int32_t *)a - *(const int32_t *)b; }

// Of distinct items. In a short row each goes to the place that counting gives it, which takes no branches.
static void sort_row(int32_t *row, int32_t length) {
  enum { SHORT = 64, LANES = 8 };
  if (length > SHORT) {
    qsort(row, length, sizeof *row, compare_items);
    return;
  }
  int32_t items[SHORT + LANES], places[SHORT];
  memcpy(items, row, length * sizeof *row);
  for (int i = 0; i < LANES; i++) items[length + i] = ROW_END;
  for (int32_t first = 0; first < length; first += LANES) {
    int32_t below[LANES] = {0};
    for (int32_t j = 0; j < length; j++)
#pragma omp simd
      for (int i = 0; i < LANES; i++) below[i] += items[j] < items[first + i];
    memcpy(places + first, below, sizeof below);
  }
  for (int32_t i = 0; i < length; i++) row[places[i]] = items[i];
}

// `seen` is by item + 1. A row without a pair is left out, and the room that it leaves holds empty rows.
static void fill_rows(const Building *building, int part, int32_t *seen, int32_t *to, const int32_t *end) {
  const Transactions *transactions = building->transactions;
  int parts = building->census->parts;
  for (int32_t row = (int32_t)share_start(transactions->count, parts, part),
               last = (int32_t)share_start(transactions->count, parts, part + 1);
       row < last; row++) {
    Basket basket = transactions->baskets[row];
    int32_t length = 0;
    seen[0] = row + 1;
    for (int32_t i = 0; i < basket.length; i++) {
      int32_t item = to[length] = building->items[transactions->entries[basket.start + i]];
      length += seen[item + 1] != row + 1;
      seen[item + 1] = row + 1;
    }
    if (length < 2) continue;
    sort_row(to, length);
    to[length] = ROW_END;
    to += length + 1;
  }
  while (to < end) *to++ = ROW_END;
}

static Status build_entries(const Building *building) {
  SCOPED Arena scratch = {0};
  Comm *comm = building->comm;
  Database *database = building->database;
  const Census *census = building->census;
  int64_t names = building->transactions->names.count, stride = round_up(database->width + 1, 16);
  int64_t *ends = NEW(&scratch, int64_t, census->parts + 1), *starts = NEW(&scratch, int64_t, comm->size + 1);
  int32_t *seen = NEW(&scratch, int32_t, census->parts * stride);
  TRY(arena_status(&scratch));
  for (int part = 0; part < census->parts; part++) {
    ends[part + 1] = ends[part] + divide_up(building->transactions->count, census->parts);
    for (int64_t name = 0; name < names; name++)
      if (building->items[name] != NO_ITEM)
        ends[part + 1] += census->by_part[part * census->stride + name].count;
  }
  TRY(comm_starts(comm, ends[census->parts], starts));
  database->entry_count = database->is_split ? ends[census->parts] : starts[comm->size];
  if (database->entry_count > UINT32_MAX)
    return REFUSE("a rank can hold %u entries of sparse transactions; use more ranks or a higher threshold",
                  UINT32_MAX);
  int32_t *entries = NEW(building->arena, int32_t, database->entry_count);
  TRY(arena_status(building->arena));
  database->lists.entries = entries;
  int32_t *mine = entries + (database->is_split ? 0 : starts[comm->rank]);
#pragma omp parallel for
  for (int part = 0; part < census->parts; part++)
    fill_rows(building, part, seen + part * stride, mine + ends[part], mine + ends[part + 1]);
  return database->is_split ? NULL : comm_share(comm, entries, starts, sizeof *entries);
}

// Where part `part` of the entries starts, at the start of a row.
static int64_t part_start(const Database *database, int parts, int part) {
  int64_t at = share_start(database->entry_count, parts, part);
  while (at > 0 && database->lists.entries[at - 1] != ROW_END) at++;
  return at;
}

static Status list_rows(Arena *arena, Database *database) {
  SCOPED Arena scratch = {0};
  int64_t width = database->width, *starts = NEW(arena, int64_t, width + 1);
  int parts = (int)smaller(omp_get_max_threads(), 1 + database->entry_count / (width + 1));
  uint32_t *cursors = NEW(&scratch, uint32_t, parts * width);
  uint32_t *rows = NEW(arena, uint32_t, database->entry_count);
  TRY(status_first(arena_status(arena), arena_status(&scratch)));
  const int32_t *entries = database->lists.entries;
#pragma omp parallel for
  for (int part = 0; part < parts; part++)
    for (int64_t at = part_start(database, parts, part), end = part_start(database, parts, part + 1);
         at < end; at++)
      if (entries[at] != ROW_END) cursors[part * width + entries[at]]++;
  for (int64_t item = 0, total = 0; item < width; starts[++item] = total)
    for (int part = 0; part < parts; part++) {
      uint32_t count = cursors[part * width + item];
      cursors[part * width + item] = (uint32_t)total;
      total += count;
    }
#pragma omp parallel for
  for (int part = 0; part < parts; part++)
    for (int64_t at = part_start(database, parts, part), end = part_start(database, parts, part + 1);
         at < end; at++)
      for (uint32_t row = (uint32_t)at; entries[at] != ROW_END; at++) {
        uint32_t *slot = rows + cursors[part * width + entries[at]]++;
        __builtin_prefetch(slot + 16, 1);
        *slot = row;
      }
  database->lists = (Lists){entries, starts, rows};
  return NULL;
}

Status database_build(Comm *comm, Arena *arena, const Transactions *transactions, const Census *census,
                      const DatabasePlan *plan, Database *database) {
  SCOPED Arena scratch = {0};
  int32_t width = plan->dictionary->names.count;
  *database = (Database){width,
                         NEW(arena, int32_t, width),
                         NEW(arena, int32_t, width),
                         transactions->total,
                         (int32_t)smaller(width, census->longest),
                         .required = NEW(arena, int32_t, plan->required.count),
                         .extras = NEW(arena, int32_t, width)};
  Building building = {
      comm, arena, transactions, census, NEW(&scratch, int32_t, transactions->names.count), database};
  TRY(status_first(arena_status(arena), arena_status(&scratch)));
  int64_t entries = choose_items(&building, plan), rows = transactions->total;
  database->is_dense = favours_bitmaps(width, rows, entries);
  int32_t *mapped = &database->bitmaps.items;
  if (database->is_dense) *mapped = width;
  while (plan->for_gpu && *mapped < width &&
         plan->dictionary->counts[*mapped] >= divide_up(transactions->total, BITMAP_RARITY))
    ++*mapped;
  // The exchange counts entries in 32 bits.
  int64_t listed = database->is_dense ? 0 : entries + rows + (int64_t)comm->size * census->parts;
  int64_t too_large = *mapped * rows / 8 + listed * 8 > plan->room || listed > INT32_MAX;
  TRY(comm_reduce_integers(comm, &too_large, 1, COMM_MAX));
  database->is_split = too_large && comm->size > 1;
  TRY(build_bitmaps(&building));
  if (database->is_dense) return NULL;
  TRY(build_entries(&building));
  return list_rows(arena, database);
}
