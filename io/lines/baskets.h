// Parses transactions from delimited text, on all ranks and threads.
#pragma once

#include "io/transactions.h"
#include "io/triples.h"

// For the layouts that have a transaction on each line. Leaves the total to the caller.
Status baskets_read(Comm *comm, Arena *arena, const char *path, const TransactionOptions *options,
                    Transactions *transactions);

// The rows are the transactions, and the columns the items.
Status baskets_read_pairs(Comm *comm, Arena *arena, const char *path, const TransactionOptions *options,
                          Triples *pairs);

// Drops the baskets whose length is NO_BASKET, and returns how many are left.
enum { NO_BASKET = -1 };
int64_t baskets_close_gaps(Basket *baskets, int64_t count);
