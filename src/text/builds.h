// The kernels, as each build of each back end defines them. See core/variant.h.
#pragma once

#include "core/variant.h"
#include "text/kernels.h"

#ifdef __cplusplus
extern "C" {
#endif

void VARIANT(cut_text)(Device *device, const Cut *cut);
void VARIANT(count_words)(Device *device, const WordTable *table, const int32_t *tokens, int64_t count);
void VARIANT(rehash_words)(Device *device, const WordTable *table, const WordSlot *old, int64_t old_count);
void VARIANT(locate_words)(Device *device, const Occurrences *occurrences);
void VARIANT(sum_rows)(Device *device, const Occurrences *occurrences, int32_t begin, int32_t end,
                       const RowSums *rows);

#ifdef __cplusplus
}
#endif
