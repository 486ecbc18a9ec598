// Reads transactions, which are sets of named items, and shares them among the ranks. All is collective.
#pragma once

#include "core/names.h"
#include "io/output.h"

typedef enum { LAYOUT_UNSAID = -1, LAYOUT_BASKETS, LAYOUT_TABLE, LAYOUT_PAIRS, LAYOUT_FLAGS } BasketLayout;

typedef struct {
  BasketLayout layout;             // Unsaid means baskets, unless the file is plainly something else.
  const char *encoding, *columns;  // NULL for the default.
  int separator;                   // 0 to detect it.
  bool no_header;
  bool wants_ids;  // Stored ones are read only then.
  int bins;        // Below 2 for none.
} TransactionOptions;

// One transaction: a stretch of the entries, in any order. An item may repeat.
typedef struct {
  int64_t start;
  int32_t length;
} Basket;

// Every rank has all the names, and some of the transactions.
typedef struct {
  Names names;
  Names ids;             // Of all ranks' transactions, if the input names them.
  int32_t count, total;  // This rank's, and all ranks'.
  Basket *baskets;
  int32_t *entries;  // Numbers of names.
  int64_t entry_count;
} Transactions;

// Text in any layout, or HDF5. An input without transactions is refused.
Status transactions_read(Comm *comm, Arena *arena, const char *path, const TransactionOptions *options,
                         Transactions *transactions);

// Keeps the transactions that have all of these distinct names.
Status transactions_require(Comm *comm, Transactions *transactions, const int32_t *names, int32_t count);

// How many transactions have each name.
typedef struct {
  int64_t *counts;  // Over all ranks.
  int64_t longest;  // The most entries in a transaction of any rank.
  // This rank's transactions in equal parts, each with a row of counts by name.
  int parts;
  int64_t stride;
  struct NameCount {
    int32_t count, last_seen;
  } * by_part;
} Census;

Status transactions_count(Comm *comm, Arena *arena, const Transactions *transactions, Census *census);

Status transactions_write_hdf5(Comm *comm, const Output *output, const Transactions *transactions);
// A line for each transaction and item, which the pairs layout reads.
Status transactions_write_pairs(Comm *comm, const Output *output, const Transactions *transactions);
