// Parses transactions from delimited text, on all ranks and threads.
#pragma once

#include "io/transactions/transactions.h"

// Adds to bundles that are open, and leaves the counting to the caller.
Status baskets_read(Comm *comm, Arena *arena, const char *path, const TransactionOptions *options,
                    Transactions *transactions);
