#include "io/transactions.h"

#include <omp.h>

#include "comm/partition.h"
#include "io/hdf5/anndata_read.h"
#include "io/hdf5/anndata_triples.h"
#include "io/hdf5/growing.h"
#include "io/lines/baskets.h"
#include "io/table.h"

static Status take_rows(Arena *arena, const Sparse *matrix, Transactions *transactions) {
  transactions->count = matrix->rows;
  transactions->entries = matrix->indices;
  transactions->entry_count = matrix->count;
  transactions->baskets = NEW(arena, Basket, matrix->rows);
  TRY(arena_status(arena));
#pragma omp parallel for
  for (int32_t row = 0; row < matrix->rows; row++)
    transactions->baskets[row] =
        (Basket){matrix->offsets[row], (int32_t)(matrix->offsets[row + 1] - matrix->offsets[row])};
  return NULL;
}

static Status group_pairs(Comm *comm, Arena *arena, const Triples *pairs, Transactions *transactions) {
  int64_t *bounds = NULL;
  Sparse matrix;
  *transactions = (Transactions){.names = pairs->column_names, .ids = pairs->row_names};
  TRY(partition_rows(comm, arena, &pairs->pile.held, pairs->row_names.count, &bounds));
  TRY(partition_matrix(comm, arena, pairs->pile.held, bounds, &matrix));
  return take_rows(arena, &matrix, transactions);
}

// Any AnnData matrix: a row has the items whose value is not zero.
static Status read_matrix(Comm *comm, Arena *arena, const char *path, Transactions *transactions) {
  Triples pairs;
  TRY(anndata_read_triples(comm, arena, path, &(TripleOptions){.values = VALUES_REQUIRED}, &pairs));
  Entries *entries = &pairs.pile.held;
  int64_t kept = 0;
  for (int64_t at = 0; at < entries->count; at++)
    if (entries->values[at] != 0) entries_put(entries, kept++, entries, at);
  *entries = (Entries){kept, entries->rows, entries->columns, NULL, NULL};
  return group_pairs(comm, arena, &pairs, transactions);
}

static Status read_stored(Comm *comm, Arena *arena, const char *path, const TransactionOptions *options,
                          Transactions *transactions) {
  SCOPED_SOURCE Source source = {0};
  TRY(source_open(&source, path));
  if (options->bins > 1 || options->columns)
    return REFUSE("%s: --bins and --columns are for text; give them to `lode import`", path);
  if (!*source.kind || strcmp(source.kind, RATINGS_KIND) == 0)
    return read_matrix(comm, arena, path, transactions);
  if (strcmp(source.kind, TRANSACTIONS_KIND) != 0)
    return REFUSE("%s: its lode_kind is %s, and transactions are needed", path, source.kind);
  int64_t rows = 0, *bounds = NULL;
  Sparse matrix;
  TRY(growing_rows(&source, &rows));
  if (rows >= INT32_MAX) return source_damaged(&source, "X", "has too many rows");
  TRY(anndata_read_names(&source, arena, "var", &transactions->names));
  if (options->wants_ids && !growing_is_numbered(&source))
    TRY(anndata_read_names(&source, arena, "obs", &transactions->ids));
  if (transactions->ids.count && transactions->ids.count != rows)
    return source_damaged(&source, "obs", "does not fit X");
  TRY(anndata_balance(&source, arena, "X", rows, comm->size, &bounds));
  TRY(anndata_read_pattern(&source, arena, "X", (int64_t[]){rows, transactions->names.count},
                           bounds[comm->rank], bounds[comm->rank + 1], &matrix, &(Slab){0}));
  return take_rows(arena, &matrix, transactions);
}

static Status add_up_total(Comm *comm, Transactions *transactions) {
  int64_t total = transactions->count;
  TRY(comm_reduce_integers(comm, &total, 1, COMM_SUM));
  transactions->total = (int32_t)smaller(total, INT32_MAX);
  return NULL;
}

Status transactions_read(Comm *comm, Arena *arena, const char *path, const TransactionOptions *options,
                         Transactions *transactions) {
  *transactions = (Transactions){0};
  Triples pairs;
  if (is_hdf5(path)) {
    TRY(read_stored(comm, arena, path, options, transactions));
  } else if (options->layout == LAYOUT_PAIRS) {
    TRY(baskets_read_pairs(comm, arena, path, options, &pairs));
    TRY(group_pairs(comm, arena, &pairs, transactions));
  } else {
    TRY(baskets_read(comm, arena, path, options, transactions));
  }
  TRY(add_up_total(comm, transactions));
  if (transactions->total == INT32_MAX)
    return REFUSE("%s: there are more than %d transactions", path, INT32_MAX - 1);
  return transactions->total ? NULL : REFUSE("%s: there are no transactions", path);
}

static bool has_all(const Transactions *transactions, Basket basket, const int32_t *names, int32_t count) {
  for (int32_t i = 0; i < count; i++) {
    int found = 0;
    for (int32_t j = 0; j < basket.length; j++) found |= transactions->entries[basket.start + j] == names[i];
    if (!found) return false;
  }
  return true;
}

Status transactions_require(Comm *comm, Transactions *transactions, const int32_t *names, int32_t count) {
  Basket *baskets = transactions->baskets;
#pragma omp parallel for
  for (int32_t row = 0; row < transactions->count; row++)
    if (!has_all(transactions, baskets[row], names, count)) baskets[row].length = NO_BASKET;
  transactions->count = (int32_t)baskets_close_gaps(baskets, transactions->count);
  transactions->ids = (Names){0};
  return add_up_total(comm, transactions);
}

Status transactions_count(Comm *comm, Arena *arena, const Transactions *transactions, Census *census) {
  int64_t names = transactions->names.count, longest = 0;
  // So few parts that their counts take no more room than the entries.
  int parts = (int)smaller(omp_get_max_threads(), 1 + transactions->entry_count / (2 * names + 1));
  *census = (Census){NEW(arena, int64_t, names), .parts = parts, .stride = round_up(names, 16)};
  census->by_part = NEW(arena, struct NameCount, parts * census->stride);
  TRY(arena_status(arena));
#pragma omp parallel for reduction(max : longest)
  for (int part = 0; part < parts; part++) {
    struct NameCount *counts = census->by_part + part * census->stride;
    int32_t end = (int32_t)share_start(transactions->count, parts, part + 1);
    for (int32_t row = (int32_t)share_start(transactions->count, parts, part); row < end; row++) {
      Basket basket = transactions->baskets[row];
      const int32_t *entries = transactions->entries + basket.start;
      longest = larger(longest, basket.length);
      for (int32_t i = 0; i < basket.length; i++) {
        struct NameCount *name = &counts[entries[i]];
        *name = (struct NameCount){name->count + (name->last_seen != row + 1), row + 1};
      }
    }
  }
#pragma omp parallel for
  for (int64_t name = 0; name < names; name++)
    for (int part = 0; part < parts; part++)
      census->counts[name] += census->by_part[part * census->stride + name].count;
  census->longest = longest;
  TRY(comm_reduce_integers(comm, &census->longest, 1, COMM_MAX));
  return comm_reduce_integers(comm, census->counts, names, COMM_SUM);
}

// With each row's items once, and in order.
static Status to_matrix(Comm *comm, Arena *arena, const Transactions *transactions, Sparse *matrix) {
  int64_t *starts = NEW(arena, int64_t, comm->size + 1),
          *offsets = NEW(arena, int64_t, transactions->count + 1);
  int32_t *indices = NEW(arena, int32_t, transactions->entry_count);
  TRY(arena_status(arena));
  TRY(comm_starts(comm, transactions->count, starts));
  for (int32_t row = 0; row < transactions->count; row++)
    offsets[row + 1] = offsets[row] + transactions->baskets[row].length;
#pragma omp parallel for
  for (int32_t row = 0; row < transactions->count; row++)
    memcpy(indices + offsets[row], transactions->entries + transactions->baskets[row].start,
           transactions->baskets[row].length * sizeof *indices);
  *matrix = (Sparse){(int32_t)starts[comm->rank], transactions->count, offsets[transactions->count], offsets,
                     .indices = indices};
  TRY(sparse_sort_rows(matrix));
  return sparse_merge_repeats(arena, matrix, REPEATS_LAST, NULL);
}

Status transactions_write_hdf5(Comm *comm, const Output *output, const Transactions *transactions) {
  SCOPED Arena scratch = {0};
  Sparse matrix;
  TRY(to_matrix(comm, &scratch, transactions, &matrix));
  Store store;
  anndata_create(&store, comm, output, TRANSACTIONS_KIND);
  anndata_write_sparse(&store, "X", (int64_t[]){transactions->total, transactions->names.count}, &matrix,
                       STORED_BOOL, NULL);
  anndata_write_frame(&store, "var", &transactions->names, NULL);
  if (transactions->ids.count) {
    anndata_write_frame(&store, "obs", &transactions->ids, NULL);
  } else {
    growing_frame(&store, NULL, 0);
    growing_number_rows(&store, transactions->total);
  }
  return store_finish(&store);
}

typedef struct {
  const Transactions *transactions;
  Entries entries;
} Listing;

static void write_pair(Line *line, int64_t at, const void *context) {
  const Listing *listing = context;
  const Transactions *transactions = listing->transactions;
  if (transactions->ids.count)
    line_text(line, name_span(&transactions->ids, listing->entries.rows[at]));
  else
    line_integer(line, listing->entries.rows[at] + 1);
  line_text(line, name_span(&transactions->names, listing->entries.columns[at]));
}

Status transactions_write_pairs(Comm *comm, const Output *output, const Transactions *transactions) {
  SCOPED Arena scratch = {0};
  Sparse matrix;
  Listing listing = {.transactions = transactions};
  TRY(to_matrix(comm, &scratch, transactions, &matrix));
  TRY(sparse_to_entries(&scratch, &matrix, &listing.entries));
  return table_write(comm, output, "transaction\titem", listing.entries.count, write_pair, &listing);
}
