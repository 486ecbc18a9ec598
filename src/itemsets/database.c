#include "itemsets/database.h"

#include <omp.h>

#include "itemsets/filling.h"

enum {
  BITMAP_RARITY = 128,       // On a GPU, an item gets a bitmap if one transaction in so many has it.
  SMALLEST_SLICE = 2 << 20,  // So much is allowed whatever the limit, as a bundle cannot be cut.
};

// Sets `items` by name, and returns how often the searched ones occur.
static int64_t choose_items(Database *database, const DatabasePlan *plan, const Census *census, int32_t names,
                            int32_t *items) {
  memcpy(items, plan->dictionary->items, names * sizeof *items);
  for (int32_t i = 0; i < plan->required.count; i++) {
    int32_t *item = &items[plan->required.names[i]];
    if (*item != NO_ITEM) database->required[database->required_count++] = *item;
    *item = NO_ITEM;
  }
  int64_t entries = 0;
  for (int32_t name = 0; name < names; name++) {
    int32_t item = items[name], count = (int32_t)census->counts[name];
    if (item == NO_ITEM) continue;
    if (count < plan->goal->least) {
      items[name] = NO_ITEM;
    } else if (count == database->transactions && goal_absorbs(plan->goal)) {
      database->extras[database->extra_count++] = item;
      items[name] = NO_ITEM;
    } else {
      entries += database->counts[item] = count;
    }
  }
  for (int32_t item = 0; item < database->width; item++) database->items[item] = item;
  return entries;
}

// A slice is its bitmaps, and then its lists' starts, entries and rows.
int64_t slice_bytes(const Database *database, const Slice *slice) {
  return 8 * (database->bitmaps.items * slice->words + database->width + 1 + slice->entries);
}

void slice_locate(const Database *database, const Slice *slice, const char *base, Bitmaps *bitmaps,
                  Lists *lists) {
  *bitmaps = (Bitmaps){database->bitmaps.items, slice->words, (const uint64_t *)base};
  lists->starts = (const int64_t *)base + bitmaps->items * slice->words;
  lists->entries = (const int32_t *)(lists->starts + database->width + 1);
  lists->rows = (const uint32_t *)lists->entries + slice->entries;
}

static void point_at(Database *database, const Slice *slice) {
  slice_locate(database, slice, database->room, &database->bitmaps, &database->lists);
}

Status database_load(Database *database, int64_t slice) {
  const Slice *wanted = &database->slices[slice];
  if (database->slice_count == 1) return NULL;
  point_at(database, wanted);
  return spool_read(&database->shelf, database->room, wanted->offset, slice_bytes(database, wanted));
}

// With the masks that each thread needs. The exchange counts entries in 32 bits.
static bool fits(const Database *database, Slice slice, int64_t room) {
  int64_t masks = database->is_dense ? 2 * omp_get_max_threads() : 0;
  return slice_bytes(database, &slice) + 8 * masks * slice.words <= room && slice.entries <= INT32_MAX;
}

// Slice i is bundles cuts[i] to cuts[i + 1]. Several slices are small, which leaves room for longer batches.
static void cut_slices(const Filling *filling, int64_t room, int64_t *cuts) {
  Database *database = filling->database;
  int64_t bundles = filling->transactions->bundles.count, end = 0;
  if (!fits(database, filling_slice(filling, 0, bundles), room)) room /= 2;
  do {
    int64_t first = end;
    end = smaller(bundles, first + 1);
    while (end < bundles && fits(database, filling_slice(filling, first, end + 1), room)) end++;
    database->slices[database->slice_count] = filling_slice(filling, first, end);
    cuts[++database->slice_count] = end;
  } while (end < bundles);
}

static Status make_room(Comm *comm, Arena *arena, const DatabasePlan *plan, Database *database) {
  for (int64_t i = 0; i < database->slice_count; i++)
    database->room_bytes = larger(database->room_bytes, slice_bytes(database, &database->slices[i]));
  int64_t most = database->room_bytes;
  TRY(comm_reduce_integers(comm, &most, 1, COMM_MAX));
  if (plan->allowance.bytes && most > larger(SMALLEST_SLICE, plan->room))
    return REFUSE("this needs --memory %lldM or more, for %d frequent items in transactions of up to %d",
                  (long long)divide_up(2 * most, 1 << 20), database->width, database->longest);
  database->room = NEW(arena, char, database->room_bytes);
  return arena_status(arena);
}

static Status fill_slices(Arena *arena, const DatabasePlan *plan, Filling filling) {
  SCOPED Arena scratch = {0};
  Comm *comm = filling.comm, alone = {.size = 1};
  Database *database = filling.database;
  int64_t bundles = filling.transactions->bundles.count, *cuts = NEW(&scratch, int64_t, bundles + 2);
  database->slices = NEW(arena, Slice, bundles + 1);
  TRY(status_first(arena_status(arena), arena_status(&scratch)));
  Slice own = filling_slice(&filling, 0, bundles);
  int64_t sums[] = {own.words, own.entries};
  TRY(comm_reduce_integers(comm, sums, LENGTH(sums), COMM_SUM));
  Slice whole = {sums[0], sums[1], 0};
  int64_t too_large = !fits(database, whole, plan->room);
  TRY(comm_reduce_integers(comm, &too_large, 1, COMM_MAX));
  if ((database->is_split = too_large)) {
    filling.comm = &alone;
    cut_slices(&filling, plan->room, cuts);
  } else {
    database->slices[database->slice_count++] = whole;
    cuts[1] = bundles;
  }
  TRY(make_room(comm, arena, plan, database));
  for (int64_t i = 0; i < database->slice_count; i++) {
    Slice *slice = &database->slices[i];
    if (i > 0) memset(database->room, 0, slice_bytes(database, slice));
    point_at(database, slice);
    TRY(filling_run(&filling, cuts[i], cuts[i + 1]));
    slice->offset = database->shelf.size;
    if (database->slice_count > 1)
      TRY(spool_append(&database->shelf, database->room, slice_bytes(database, slice)));
  }
  return NULL;
}

Status database_build(Comm *comm, Arena *arena, const Transactions *transactions, const Census *census,
                      const DatabasePlan *plan, Database *database) {
  SCOPED Arena scratch = {0};
  const Bundles *bundles = &transactions->bundles;
  int32_t width = plan->dictionary->names.count,
          *items = NEW(&scratch, int32_t, transactions->names.count + 1);
  *database = (Database){width,
                         NEW(arena, int32_t, width),
                         NEW(arena, int32_t, width),
                         transactions->total,
                         (int32_t)smaller(width, census->longest),
                         .required = NEW(arena, int32_t, plan->required.count),
                         .extras = NEW(arena, int32_t, width),
                         .shelf = spool_make(plan->allowance.scratch, 0)};
  Filling filling = {comm,
                     transactions,
                     items,
                     NEW(&scratch, int64_t, bundles->count + 1),
                     NEW(&scratch, int64_t, bundles->count + 1),
                     database};
  TRY(status_first(arena_status(arena), arena_status(&scratch)));
  int64_t entries = choose_items(database, plan, census, transactions->names.count, items);
  database->is_dense = favours_bitmaps(width, transactions->total, entries);
  int32_t *mapped = &database->bitmaps.items;
  if (database->is_dense) *mapped = width;
  while (plan->for_gpu && *mapped < width &&
         plan->dictionary->counts[*mapped] >= divide_up(transactions->total, BITMAP_RARITY))
    ++*mapped;
  for (int64_t i = 0; i < bundles->count; i++) filling.rows[i + 1] = filling.rows[i] + bundles->at[i].rows;
  if (!database->is_dense) TRY(filling_measure(&filling));
  return fill_slices(arena, plan, filling);
}

void database_close(Database *database) { spool_clear(&database->shelf); }
