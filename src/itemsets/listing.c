#include "itemsets/listing.h"

#include <math.h>
#include <omp.h>

#include "comm/report.h"
#include "io/hdf5/anndata_read.h"

enum {
  EXPORTED_ENTRIES = 1 << 20,
  LINES_WORTH_SENDING = 512  // For each thread of each rank.
};

// Products of counts are exact, so equal measures come out equal and independence as 1 or 0.
double find_measure(const Find *find, RuleColumn column, int32_t transactions) {
  int64_t all = transactions, both = find->count, before = find->antecedent_count,
          after = find->consequent_count;
  switch (column) {
    case COLUMN_SUPPORT:
      return (double)both / (double)all;
    case COLUMN_CONFIDENCE:
      return (double)both / (double)before;
    case COLUMN_LIFT:
      return (double)(both * all) / (double)(before * after);
    case COLUMN_LEVERAGE:
      return (double)(both * all - before * after) / (double)(all * all);
    case COLUMN_CONVICTION:
      return both == before ? INFINITY : (double)((all - after) * before) / (double)(all * (before - both));
    default:
      return (double)both;
  }
}

static void write_itemset(Line *line, int64_t index, const void *context) {
  const Listing *listing = context;
  const Find *find = listing->finds[index];
  line_integer(line, find->count);
  line_rounded(line, find_measure(find, COLUMN_SUPPORT, listing->transactions));
  line_list(line, listing->names, find->items, find->size);
}

static void write_rule(Line *line, int64_t index, const void *context) {
  const Listing *listing = context;
  const Find *find = listing->finds[index];
  line_list(line, listing->names, find->items, find->antecedent_size);
  line_list(line, listing->names, find->items + find->antecedent_size, find->size - find->antecedent_size);
  line_integer(line, find->count);
  for (RuleColumn column = COLUMN_SUPPORT; column <= COLUMN_CONVICTION; column++)
    line_rounded(line, find_measure(find, column, listing->transactions));
}

bool listing_is_hdf5(const Output *output) {
  return has_extension(output->path, ".h5") || has_extension(output->path, ".h5ad") ||
         has_extension(output->path, ".hdf5");
}

Status listing_open(Listing *listing, const Output *output) {
  static const GrowingColumn columns[] = {{"count", STORED_INT64}, {"support", STORED_DOUBLE}};
  listing->alone = (Comm){.size = 1};
  listing->is_stored = listing_is_hdf5(output);
  if (!listing->is_stored)
    return table_open(&listing->table, listing->comm, output,
                      listing->has_rules
                          ? "antecedent\tconsequent\tcount\tsupport\tconfidence\tlift\tleverage\tconviction"
                          : "count\tsupport\titems");
  if (listing->comm->rank != 0) return NULL;
  anndata_create(&listing->store, &listing->alone, output, ITEMSETS_KIND);
  anndata_write_frame(&listing->store, "var", listing->names, NULL);
  growing_frame(&listing->store, columns, LENGTH(columns));
  growing_matrix(&listing->store);
  return NULL;
}

static Status store_itemsets(Listing *listing, Find **finds, int64_t count) {
  SCOPED Arena scratch = {0};
  int64_t *ends = NEW(&scratch, int64_t, count), *counts = NEW(&scratch, int64_t, count), entries = 0;
  double *supports = NEW(&scratch, double, count);
  TRY(arena_status(&scratch));
  for (int64_t i = 0; i < count; i++) ends[i] = listing->entries + (entries += finds[i]->size);
  int32_t *items = NEW(&scratch, int32_t, entries);
  TRY(arena_status(&scratch));
#pragma omp parallel for
  for (int64_t i = 0; i < count; i++) {
    counts[i] = finds[i]->count;
    supports[i] = find_measure(finds[i], COLUMN_SUPPORT, listing->transactions);
    memcpy(items + ends[i] - listing->entries - finds[i]->size, finds[i]->items,
           finds[i]->size * sizeof *items);
  }
  listing->entries += entries;
  Store *store = &listing->store;
  growing_append(store, "X/indptr", STORED_INT64, ends, count);
  growing_append(store, "X/indices", STORED_INT32, items, entries);
  growing_append(store, "obs/count", STORED_INT64, counts, count);
  growing_append(store, "obs/support", STORED_DOUBLE, supports, count);
  // The failure comes back to the store in listing_close.
  Status status = store->status;
  store->status = NULL;
  return status;
}

static Status write_lines(void *context, Find **finds, int64_t count) {
  Listing *listing = context;
  listing->finds = finds;
  return table_append(&listing->table, count, listing->has_rules ? write_rule : write_itemset, listing);
}

// Collective. Rank 0 deals its finds, and each rank formats those that it gets. No finds end the helping.
static Status share_lines(Listing *listing, Find **finds, int64_t count, bool *has_ended) {
  SCOPED Arena scratch = {0};
  Comm *comm = listing->comm;
  Words *dealt = &listing->dealt;
  int64_t *starts = NEW(&scratch, int64_t, comm->size + 1);
  Message *sends = NEW(&scratch, Message, comm->size);
  TRY(arena_status(&scratch));
  dealt->length = 0;
  for (int rank = 1; rank < comm->size; starts[++rank] = dealt->length)
    for (int64_t i = share_start(count, comm->size, rank), end = share_start(count, comm->size, rank + 1);
         i < end; i++)
      words_append(dealt, finds[i], find_words(finds[i]->size));
  TRY(comm_broadcast(comm, starts, (comm->size + 1) * (int64_t)sizeof *starts));
  if ((*has_ended = !starts[comm->size])) return NULL;
  words_extend(dealt, starts[comm->rank + 1] - starts[comm->rank]);
  TRY(arena_status(&dealt->memory));
  bool leads = comm->rank == 0;
  for (int rank = 1; rank < comm->size && leads; rank++)
    sends[rank - 1] = (Message){rank, dealt->at + starts[rank], 4 * (starts[rank + 1] - starts[rank])};
  TRY(comm_exchange(comm, sends, leads ? comm->size - 1 : 0, &(Message){0, dealt->at, 4 * dealt->length},
                    !leads));
  return leads ? write_lines(listing, finds, share_start(count, comm->size, 1))
               : finds_hand_over(dealt, (Sink){write_lines, listing, NULL});
}

static Status append(void *context, Find **finds, int64_t count) {
  Listing *listing = context;
  Comm *comm = listing->comm;
  listing->rows += count;
  if (listing->is_stored) return store_itemsets(listing, finds, count);
  if (comm->size > 1 && count >= (int64_t)LINES_WORTH_SENDING * comm->size * omp_get_max_threads())
    return share_lines(listing, finds, count, &(bool){false});
  listing->table.comm = &listing->alone;
  Status status = write_lines(listing, finds, count);
  listing->table.comm = comm;
  return status;
}

static Status help(void *context) {
  Listing *listing = context;
  for (bool has_ended = listing->comm->size == 1; !has_ended;) TRY(share_lines(listing, NULL, 0, &has_ended));
  return NULL;
}

Sink listing_sink(Listing *listing) { return (Sink){append, listing, help}; }

Status listing_close(Listing *listing, const cJSON *notes, Status status) {
  words_free(&listing->dealt);
  if (!listing->is_stored) {
    listing->table.comm = &listing->alone;
    return table_close(&listing->table, status);
  }
  if (listing->comm->rank != 0) return status;
  Store *store = &listing->store;
  store_check(store, status);
  growing_number_rows(store, listing->rows);
  growing_end_matrix(store, (int64_t[]){listing->rows, listing->names->count}, listing->entries);
  anndata_write_notes(store, notes);
  return store_finish(store);
}

// Moves `first` on.
static Status export_rows(const Source *source, Listing *listing, int64_t rows, int64_t *first) {
  SCOPED Arena scratch = {0};
  Sparse items;
  TRY(growing_read(source, &scratch, listing->names->count, *first, rows, EXPORTED_ENTRIES, &items));
  int64_t count = items.rows;
  const int64_t *starts = items.offsets;
  Slab counts = {STORED_INT32, rows, 0, *first, count, NULL};
  TRY(source_read(source, &scratch, "obs/count", &counts));
  *first += count;
  int32_t *words = NEW(&scratch, int32_t, count * find_words(0) + items.count);
  Find **finds = NEW(&scratch, Find *, count);
  TRY(arena_status(&scratch));
  for (int64_t i = 0; i < count; words += find_words(finds[i++]->size)) {
    finds[i] = (Find *)words;
    *finds[i] =
        (Find){.size = (int32_t)(starts[i + 1] - starts[i]), .count = ((const int32_t *)counts.values)[i]};
    memcpy(finds[i]->items, items.indices + starts[i], finds[i]->size * sizeof(int32_t));
  }
  return append(listing, finds, count);
}

Status listing_export(const Source *source, const Output *output, int64_t *itemsets) {
  SCOPED Arena scratch = {0};
  Names names;
  TRY(anndata_read_names(source, &scratch, "var", &names));
  TRY(growing_rows(source, itemsets));
  cJSON *notes = cJSON_CreateObject();
  source_scalars(source, "uns", notes);
  double transactions = json_number(notes, "transactions");
  cJSON_Delete(notes);
  if (!(transactions >= 1 && transactions < INT32_MAX))
    return source_damaged(source, "uns/transactions", "is not a count");
  Listing listing = {&names, (int32_t)transactions, .comm = &(Comm){.size = 1}};
  Status status = listing_open(&listing, output);
  for (int64_t first = 0; first < *itemsets && !status;)
    status = export_rows(source, &listing, *itemsets, &first);
  return listing_close(&listing, NULL, status);
}
