// Makes transactions of rows of a matrix, and of pairs that come in any order.
#pragma once

#include "io/depot/pile.h"
#include "io/transactions/transactions.h"

// Appends the rows. Not collective.
Status grouping_add_rows(Transactions *transactions, const Sparse *matrix);

// Pairs lie in bundles as two codes each: the transaction's, and then the item's. Adds them to the pile, with
// the transactions for rows. Not collective.
Status grouping_pile_pairs(const Bundles *pairs, const int32_t *ids_by_code, const int32_t *items_by_code,
                           Pile *pile);

// Collective. Uses the pile up, and appends this rank's share of the transactions that `ids` names.
Status grouping_add_pile(Comm *comm, Pile *pile, Transactions *transactions);
