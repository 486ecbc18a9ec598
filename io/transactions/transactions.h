// Reads transactions, which are sets of named items, and shares them among the ranks. All is collective.
#pragma once

#include "core/names.h"
#include "io/depot/depot.h"
#include "io/output.h"
#include "io/transactions/bundles.h"

typedef enum { LAYOUT_UNSAID = -1, LAYOUT_BASKETS, LAYOUT_TABLE, LAYOUT_PAIRS, LAYOUT_FLAGS } BasketLayout;

typedef struct {
  BasketLayout layout;             // Unsaid means baskets, unless the file is plainly something else.
  const char *encoding, *columns;  // NULL for the default.
  int separator;                   // 0 to detect it.
  bool no_header;
  bool wants_ids;  // Stored ones are read only then, and only then does the order matter.
  int bins;        // Below 2 for none.
  Allowance allowance;
  Depot *depot;  // Unless NULL, pairs and matrices beyond its room are grouped there.
} TransactionOptions;

// In a bundle, a transaction is its items, in any order and maybe repeated, and then this.
enum { BASKET_END = -1 };

// Every rank has all the names, and some of the transactions.
typedef struct {
  Names names;
  Names ids;             // Of all ranks' transactions, if the input names them.
  int32_t count, total;  // This rank's, and all ranks'.
  Bundles bundles;       // With the number of transactions as their rows.
  // What is done to a bundle whenever it is read, as names are numbered only once all have been seen.
  const int32_t *by_code, *renamed;  // Either may be NULL.
  const int32_t *required;
  int32_t required_count;
} Transactions;

// Text in any layout, or HDF5. An input without transactions is refused. The arena owns the names.
Status transactions_read(Comm *comm, Arena *arena, const char *path, const TransactionOptions *options,
                         Transactions *transactions);
// Also for transactions that are all zeros, or could not be read.
void transactions_close(Transactions *transactions);
#define SCOPED_TRANSACTIONS __attribute__((cleanup(transactions_close)))

// Not collective. As bundles_visit, with the items as numbers of names.
Status transactions_visit(const Transactions *transactions, int64_t first, int64_t end, Tour tour);

// Keeps the transactions that have all of these distinct names, which have to outlast them.
Status transactions_require(Comm *comm, Transactions *transactions, const int32_t *names, int32_t count);

// Over all ranks.
typedef struct {
  int64_t *counts;  // How many transactions have each name.
  int64_t longest;  // The most entries in a transaction.
} Census;

Status transactions_count(Comm *comm, Arena *arena, const Transactions *transactions, Census *census);

// `depot` is as in the options.
Status transactions_write_hdf5(Comm *comm, Depot *depot, const Output *output,
                               const Transactions *transactions);
// A line for each transaction and item, which the pairs layout reads.
Status transactions_write_pairs(Comm *comm, const Output *output, const Transactions *transactions);
