// From each rank's words to one ordered list on all.
#pragma once

#include "comm/comm.h"
#include "text/lexicon.h"

// Collective. Every word's counts meet on the rank that it hashes to. Those that reach `min_count` come
// back to all, by falling count and then by bytes. `has_repeats` says whether this rank's list may have any.
Status words_rank(Comm *comm, Arena *arena, const WordList *own, bool has_repeats, int64_t min_count,
                  WordList *ranked);
