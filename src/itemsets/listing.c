#include "itemsets/listing.h"

#include <math.h>

#include "comm/report.h"
#include "io/hdf5/anndata_read.h"

enum { EXPORTED_ENTRIES = 1 << 20 };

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

void listing_print(const Listing *listing, const Find *find, Line *line) {
  if (listing->has_rules) {
    line_list(line, listing->names, find->items, find->antecedent_size);
    line_list(line, listing->names, find->items + find->antecedent_size, find->size - find->antecedent_size);
  }
  line_integer(line, find->count);
  for (RuleColumn column = COLUMN_SUPPORT;
       column <= (listing->has_rules ? COLUMN_CONVICTION : COLUMN_SUPPORT); column++)
    line_rounded(line, find_measure(find, column, listing->transactions));
  if (!listing->has_rules) line_list(line, listing->names, find->items, find->size);
}

static void write_line(Line *line, int64_t index, const void *context) {
  const Listing *listing = context;
  listing_print(listing, listing->finds[index], line);
}

static const Growing WIDE = {.type = STORED_INT64}, NARROW = {.type = STORED_INT32},
                     REAL = {.type = STORED_DOUBLE};

static void lay_out(Listing *listing, const Output *output) {
  Store *store = &listing->store;
  anndata_create(store, &listing->alone, output, ITEMSETS_KIND);
  anndata_write_frame(store, "var", listing->names, NULL);
  anndata_start_frame(store, "obs", (const char *[]){"count", "support"}, 2);
  anndata_start_column(store, "obs/count", WIDE, USUAL_CHUNK);
  anndata_start_column(store, "obs/support", REAL, USUAL_CHUNK);
  store_group(store, "X");
  growing_create(store, "X/indices", NARROW, USUAL_CHUNK);
  growing_create(store, "X/indptr", WIDE, USUAL_CHUNK);
  growing_append(store, "X/indptr", WIDE, &(int64_t){0}, 1);
}

Status listing_open(Listing *listing, const Output *output) {
  listing->alone = (Comm){.size = 1};
  listing->is_stored = names_hdf5(output->path);
  if (!listing->is_stored)
    return table_open(&listing->table, &listing->alone, output,
                      listing->has_rules
                          ? "antecedent\tconsequent\tcount\tsupport\tconfidence\tlift\tleverage\tconviction"
                          : "count\tsupport\titems");
  lay_out(listing, output);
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
  growing_append(store, "X/indptr", WIDE, ends, count);
  growing_append(store, "X/indices", NARROW, items, entries);
  growing_append(store, "obs/count", WIDE, counts, count);
  growing_append(store, "obs/support", REAL, supports, count);
  // The failure comes back to the store in listing_close.
  return store_take_failure(store);
}

static Status write_text(void *context) {
  const Listing *listing = context;
  return writer_append(&listing->table.writer, (Span){(const char *)listing->text.at, listing->text_bytes});
}

Status listing_flush(Listing *listing) { return worker_wait(&listing->scribe); }

// In one write, as the pieces may be a line each.
static Status write_printed(Listing *listing, Find **finds, int64_t count) {
  enum { WORTH_SHARING = 256 << 10 };
  SCOPED Arena scratch = {0};
  int64_t *starts = NEW(&scratch, int64_t, count + 1);
  TRY(arena_status(&scratch));
  for (int64_t i = 0; i < count; i++) starts[i + 1] = starts[i] + finds[i]->count;
  char *text = (char *)words_reserve(&listing->text, divide_up(starts[count], sizeof(int32_t)));
  TRY(arena_status(&listing->text.memory));
#pragma omp parallel for if (starts[count] > WORTH_SHARING)
  for (int64_t i = 0; i < count; i++) memcpy(text + starts[i], finds[i]->items, finds[i]->count);
  listing->text_bytes = starts[count];
  return starts[count] > WORTH_SHARING ? worker_start(&listing->scribe, write_text, listing)
                                       : write_text(listing);
}

static Status append(void *context, Find **finds, int64_t count) {
  Listing *listing = context;
  TRY(listing_flush(listing));
  if (count && finds[0]->antecedent_size == PRINTED) return write_printed(listing, finds, count);
  listing->finds = finds;
  listing->rows += count;
  if (listing->is_stored) return store_itemsets(listing, finds, count);
  return table_append(&listing->table, count, write_line, listing);
}

Sink listing_sink(Listing *listing) { return (Sink){append, listing}; }

Status listing_close(Listing *listing, const cJSON *notes, Status status) {
  status = status_first(status, listing_flush(listing));
  worker_close(&listing->scribe);
  words_free(&listing->text);
  if (!listing->is_stored) return table_close(&listing->table, status);
  Store *store = &listing->store;
  store_check(store, status);
  anndata_number_rows(store, listing->rows);
  anndata_mark_sparse(store, "X", (int64_t[]){listing->rows, listing->names->count});
  store_trues(store, "X/data", listing->entries);
  anndata_write_notes(store, notes);
  return store_finish(store);
}

// Moves `first` on.
static Status export_rows(const Source *source, Listing *listing, int64_t rows, int64_t *first) {
  SCOPED Arena scratch = {0};
  Sparse items;
  TRY(anndata_read_some_rows(source, &scratch, listing->names->count, *first, rows, EXPORTED_ENTRIES,
                             &items));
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
    if (finds[i]->count < 1 || finds[i]->count > listing->transactions)
      return source_damaged(source, "obs/count", "has an impossible count");
    memcpy(finds[i]->items, items.indices + starts[i], finds[i]->size * sizeof(int32_t));
  }
  return append(listing, finds, count);
}

Status listing_export(const Source *source, const Output *output, int64_t *itemsets) {
  SCOPED Arena scratch = {0};
  Names names;
  TRY(anndata_read_names(source, &scratch, "var", &names));
  TRY(anndata_count_rows(source, itemsets));
  cJSON *notes = cJSON_CreateObject();
  source_scalars(source, "uns", notes);
  double transactions = json_number(notes, "transactions");
  cJSON_Delete(notes);
  if (!(transactions >= 1 && transactions < INT32_MAX))
    return source_damaged(source, "uns/transactions", "is not a count");
  Listing listing = {&names, (int32_t)transactions, .has_rules = false};
  Status status = listing_open(&listing, output);
  for (int64_t first = 0; first < *itemsets && !status;)
    status = export_rows(source, &listing, *itemsets, &first);
  return listing_close(&listing, NULL, status);
}
