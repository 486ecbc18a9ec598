// Shares the rows of a sparse matrix among the ranks. `bounds` has size + 1 elements, and rank r owns
// rows bounds[r] to bounds[r + 1]. Every function here is collective, except bounds_balance.
#pragma once

#include "comm/comm.h"
#include "core/name_table.h"
#include "core/sparse.h"

// Cuts rows first to end into `parts` ranges of about equal weight.
void bounds_balance(const int64_t *weights, int64_t first, int64_t end, int parts, int64_t *bounds);
// Cuts `count` things into equal parts.
Status bounds_even(Arena *arena, int64_t count, int parts, int64_t **bounds);

// Bounds that give every rank about as many entries.
Status partition_rows(Comm *comm, Arena *arena, const Entries *entries, int32_t rows, int64_t **bounds);

// Replaces the entries by those of this rank's rows, in the order of the ranks. Releases what `arena` owns.
Status partition_send(Comm *comm, Arena *arena, Entries *entries, const int64_t *bounds);

// Sends each entry to its row's owner, who sorts them. A pair's repeats keep the order of the ranks.
// The entries are used up as in sparse_from_entries.
Status partition_matrix(Comm *comm, Arena *arena, Entries entries, const int64_t *bounds, Sparse *matrix);

// The entries were dealt in rounds, rank after rank, and this rank's round i ends at round_ends[i].
// Moves them so that the ranks hold them in that order, an equal stretch each.
Status partition_restore_order(Comm *comm, Arena *arena, Entries *entries, const int64_t *round_ends,
                               int64_t rounds);

// Adds the names that any rank has seen.
Status partition_unite_names(Comm *comm, NameTable *table);
