#include "io/transactions/transactions.h"

#include <omp.h>

#include "io/hdf5/anndata_read.h"
#include "io/hdf5/anndata_triples.h"
#include "io/hdf5/anndata_write.h"
#include "io/lines/baskets.h"
#include "io/table.h"
#include "io/transactions/grouping.h"

// Any AnnData matrix: a row has the items whose value is not zero.
static Status read_matrix(Comm *comm, Arena *arena, const char *path, Depot *depot,
                          Transactions *transactions) {
  SCOPED Arena scratch = {0};
  Triples pairs;
  TRY(anndata_read_triples(comm, &scratch, path, &(TripleOptions){.values = VALUES_REQUIRED, .depot = depot},
                           &pairs));
  TRY(names_unite(arena, &pairs.column_names, &(Names){0}, &transactions->names));
  TRY(names_unite(arena, &pairs.row_names, &(Names){0}, &transactions->ids));
  for (int64_t batch = 0; batch < pairs.pile.batch_count; batch++) {
    SCOPED Arena passing = {0};
    Entries entries;
    TRY(pile_take(&pairs.pile, batch, &passing, &entries));
    int64_t kept = 0;
    for (int64_t at = 0; at < entries.count; at++)
      if (entries.values[at] != 0) entries_put(&entries, kept++, &entries, at);
    TRY(pile_put_back(&pairs.pile, batch, &(Entries){kept, entries.rows, entries.columns, NULL, NULL}));
  }
  return grouping_add_pile(comm, &pairs.pile, transactions);
}

static Status read_rows(const Source *source, int64_t first, int64_t end, const Depot *depot,
                        Transactions *transactions) {
  // More would only leave the caches.
  enum { MOST_ENTRIES = 4 << 20 };
  while (first < end) {
    SCOPED Arena scratch = {0};
    Sparse matrix;
    TRY(anndata_read_some_rows(source, &scratch, transactions->names.count, first, end,
                               smaller(MOST_ENTRIES, depot ? 4 * depot->room : INT64_MAX), &matrix));
    TRY(grouping_add_rows(transactions, &matrix));
    first += matrix.rows;
  }
  return NULL;
}

static Status read_stored(Comm *comm, Arena *arena, const char *path, const TransactionOptions *options,
                          Transactions *transactions) {
  SCOPED_SOURCE Source source = {0};
  TRY(source_open(&source, path));
  if (options->bins > 1 || options->columns)
    return REFUSE("%s: --bins and --columns are for text; give them to `lode import`", path);
  if (!*source.kind || strcmp(source.kind, RATINGS_KIND) == 0)
    return read_matrix(comm, arena, path, options->depot, transactions);
  if (strcmp(source.kind, TRANSACTIONS_KIND) != 0)
    return REFUSE("%s: its lode_kind is %s, and transactions are needed", path, source.kind);
  int64_t rows = 0;
  TRY(anndata_count_rows(&source, &rows));
  if (rows >= INT32_MAX) return source_damaged(&source, "X", "has too many rows");
  TRY(anndata_read_names(&source, arena, "var", &transactions->names));
  if (options->wants_ids && !anndata_is_numbered(&source))
    TRY(anndata_read_names(&source, arena, "obs", &transactions->ids));
  if (transactions->ids.count && transactions->ids.count != rows)
    return source_damaged(&source, "obs", "does not fit X");
  return read_rows(&source, share_start(rows, comm->size, comm->rank),
                   share_start(rows, comm->size, comm->rank + 1), options->depot, transactions);
}

static Status add_up_total(Comm *comm, Transactions *transactions) {
  int64_t total = 0;
  for (int64_t i = 0; i < transactions->bundles.count; i++) total += transactions->bundles.at[i].rows;
  transactions->count = (int32_t)smaller(total, INT32_MAX);
  TRY(comm_reduce_integers(comm, &total, 1, COMM_SUM));
  transactions->total = (int32_t)smaller(total, INT32_MAX);
  return NULL;
}

Status transactions_read(Comm *comm, Arena *arena, const char *path, const TransactionOptions *options,
                         Transactions *transactions) {
  *transactions = (Transactions){0};
  TRY(bundles_open(&transactions->bundles, options->allowance));
  TRY((is_hdf5(path) ? read_stored : baskets_read)(comm, arena, path, options, transactions));
  TRY(add_up_total(comm, transactions));
  if (transactions->total == INT32_MAX)
    return REFUSE("%s: there are more than %d transactions", path, INT32_MAX - 1);
  return transactions->total ? NULL : REFUSE("%s: there are no transactions", path);
}

void transactions_close(Transactions *transactions) { bundles_close(&transactions->bundles); }

static void renumber(int32_t *words, int64_t length, const int32_t *numbers) {
  // Without a branch, as the ends cannot be predicted.
  for (int64_t at = 0; at < length; at++) {
    int32_t end = words[at] >> 31;
    words[at] = numbers[words[at] & ~end] | end;
  }
}

static bool has_required(const Transactions *transactions, const int32_t *basket, int64_t length) {
  for (int32_t i = 0; i < transactions->required_count; i++) {
    int found = 0;
    for (int64_t j = 0; j < length; j++) found |= basket[j] == transactions->required[i];
    if (!found) return false;
  }
  return true;
}

static int64_t keep_required(const Transactions *transactions, int32_t *words, int64_t length) {
  int64_t kept = 0;
  for (int64_t start = 0, end = 0; start < length; start = end) {
    while (words[end++] != BASKET_END) continue;
    if (!has_required(transactions, words + start, end - start)) continue;
    memmove(words + kept, words + start, (end - start) * sizeof *words);
    kept += end - start;
  }
  return kept;
}

static int64_t decode(const void *context, int32_t *words, int64_t length) {
  const Transactions *transactions = context;
  // Renumbering reads the first name's number at every end.
  if (!transactions->names.count) return length;
  if (transactions->by_code) renumber(words, length, transactions->by_code);
  if (transactions->renamed) renumber(words, length, transactions->renamed);
  return transactions->required_count ? keep_required(transactions, words, length) : length;
}

Status transactions_visit(const Transactions *transactions, int64_t first, int64_t end, Tour tour) {
  return bundles_visit(&transactions->bundles, first, end, &(Decoder){decode, transactions}, tour);
}

static Status count_rows(void *context, int64_t index, const int32_t *words, int64_t length) {
  int32_t rows = 0;
  for (int64_t at = 0; at < length; at++) rows += words[at] == BASKET_END;
  ((Bundle *)context)[index].rows = rows;
  return NULL;
}

Status transactions_require(Comm *comm, Transactions *transactions, const int32_t *names, int32_t count) {
  const Bundles *bundles = &transactions->bundles;
  transactions->required = names;
  transactions->required_count = count;
  transactions->ids = (Names){0};
  TRY(transactions_visit(transactions, 0, bundles->count, (Tour){count_rows, bundles->at, 0}));
  return add_up_total(comm, transactions);
}

// One thread's part of a census.
typedef struct {
  _Alignas(64) struct NameCount { int32_t count, last_seen; } * by_name;
  int32_t rows;
  int64_t longest;
} Count;

static Status count_names(void *context, int64_t index, const int32_t *words, int64_t length) {
  Count *count = (Count *)context + omp_get_thread_num();
  struct NameCount *by_name = count->by_name;
  for (const int32_t *at = words; at < words + length; at++) {
    const int32_t *start = at, row = ++count->rows;
    for (; *at != BASKET_END; at++) {
      struct NameCount *name = &by_name[*at];
      *name = (struct NameCount){name->count + (name->last_seen != row), row};
    }
    count->longest = larger(count->longest, at - start);
  }
  return NULL;
}

Status transactions_count(Comm *comm, Arena *arena, const Transactions *transactions, Census *census) {
  SCOPED Arena scratch = {0};
  int64_t names = transactions->names.count;
  // So few threads that their counts take no more room than the entries.
  int threads =
      (int)smaller(omp_get_max_threads(), 1 + bundles_words(&transactions->bundles) / (2 * names + 1));
  *census = (Census){NEW(arena, int64_t, names), 0};
  Count *counts = NEW(&scratch, Count, threads);
  for (int i = 0; counts && i < threads; i++) counts[i].by_name = NEW(&scratch, struct NameCount, names);
  TRY(status_first(arena_status(arena), arena_status(&scratch)));
  TRY(transactions_visit(transactions, 0, transactions->bundles.count, (Tour){count_names, counts, threads}));
#pragma omp parallel for
  for (int64_t name = 0; name < names; name++)
    for (int i = 0; i < threads; i++) census->counts[name] += counts[i].by_name[name].count;
  for (int i = 0; i < threads; i++) census->longest = larger(census->longest, counts[i].longest);
  TRY(comm_reduce_integers(comm, &census->longest, 1, COMM_MAX));
  return comm_reduce_integers(comm, census->counts, names, COMM_SUM);
}

// The bundles from `first` on, on their way to a matrix.
typedef struct {
  int64_t *rows, *entries;  // Before each bundle.
  int64_t first;
  Sparse part;
} Copying;

static Status copy_rows(void *context, int64_t index, const int32_t *words, int64_t length) {
  const Copying *copying = context;
  int64_t row = copying->rows[index] - copying->rows[copying->first];
  int64_t entry = copying->entries[index] - copying->entries[copying->first];
  for (int64_t at = 0; at < length; at++)
    if (words[at] == BASKET_END)
      copying->part.offsets[++row] = entry;
    else
      copying->part.indices[entry++] = words[at];
  return NULL;
}

static Status copy_part(Arena *arena, const Transactions *transactions, int64_t end, Copying *copying) {
  int64_t rows = copying->rows[end] - copying->rows[copying->first];
  int64_t entries = copying->entries[end] - copying->entries[copying->first];
  copying->part = (Sparse){0, (int32_t)rows, entries, NEW(arena, int64_t, rows + 1),
                           .indices = NEW(arena, int32_t, entries)};
  TRY(arena_status(arena));
  TRY(transactions_visit(transactions, copying->first, end, (Tour){copy_rows, copying, 0}));
  copying->first = end;
  TRY(sparse_sort_rows(&copying->part));
  return sparse_merge_repeats(arena, &copying->part, REPEATS_LAST, NULL);
}

// With each row's items once, and in order. No item may be required. Beyond the depot's room it is shelved.
static Status to_matrix(Comm *comm, Arena *arena, Depot *depot, const Transactions *transactions,
                        Sparse *matrix) {
  const Bundles *bundles = &transactions->bundles;
  int64_t *starts = NEW(arena, int64_t, comm->size + 1), words = bundles_words(bundles), most = words;
  Copying copying = {NEW(arena, int64_t, bundles->count + 1), NEW(arena, int64_t, bundles->count + 1),
                     .first = 0};
  TRY(arena_status(arena));
  TRY(comm_starts(comm, transactions->count, starts));
  TRY(comm_reduce_integers(comm, &most, 1, COMM_MAX));
  for (int64_t i = 0; i < bundles->count; i++) {
    copying.rows[i + 1] = copying.rows[i] + bundles->at[i].rows;
    copying.entries[i + 1] = copying.entries[i] + bundles->at[i].length - bundles->at[i].rows;
  }
  Shelver shelver = {arena, depot && most > depot->room ? depot : NULL, words, .rows = transactions->count};
  do {
    SCOPED Arena passing = {0};
    int64_t end = bundles_span(bundles, copying.first, shelver.depot ? shelver.depot->room : INT64_MAX);
    TRY(copy_part(shelver.depot ? &passing : arena, transactions, end, &copying));
    TRY(shelver_add(&shelver, &copying.part));
  } while (copying.first < bundles->count);
  *matrix = shelver.whole;
  matrix->first_row = (int32_t)starts[comm->rank];
  return NULL;
}

Status transactions_write_hdf5(Comm *comm, Depot *depot, const Output *output,
                               const Transactions *transactions) {
  SCOPED Arena scratch = {0};
  Sparse matrix;
  TRY(to_matrix(comm, &scratch, depot, transactions, &matrix));
  Store store;
  anndata_create(&store, comm, output, TRANSACTIONS_KIND);
  anndata_write_sparse(&store, "X", (int64_t[]){transactions->total, transactions->names.count}, &matrix,
                       STORED_BOOL, NULL);
  anndata_write_frame(&store, "var", &transactions->names, NULL);
  if (transactions->ids.count) {
    anndata_write_frame(&store, "obs", &transactions->ids, NULL);
  } else {
    anndata_start_frame(&store, "obs", NULL, 0);
    anndata_number_rows(&store, transactions->total);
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
  TRY(to_matrix(comm, &scratch, NULL, transactions, &matrix));
  TRY(sparse_to_entries(&scratch, &matrix, &listing.entries));
  return table_write(comm, output, "transaction\titem", listing.entries.count, write_pair, &listing);
}
