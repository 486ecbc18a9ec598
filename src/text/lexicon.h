// Owns a table of words on a device, and grows it.
#pragma once

#include "core/device.h"
#include "text/kernels.h"

const TextKernels *text_kernels(const Device *device);

// Words on the host, each followed by WORD_PADDING bytes that may be read. An empty word is a gap.
typedef struct {
  int64_t count;
  Span *words;
  int64_t *counts;
} WordList;

// The arena's device holds the table, which has room for at least so many words and cells.
Status lexicon_create(Arena *arena, int64_t words, int64_t cells, WordTable *table);

// Makes room for more words if the table is nearly full, and tells whether it has had to turn any away.
Status lexicon_grow(Arena *arena, WordTable *table, bool *overflowed);

// Lists a table's words by number, with gaps for those that have no count. The list lies in `arena`, or in
// the table if that is on the CPU.
Status lexicon_list(Device *device, Arena *arena, const WordTable *table, WordList *list);

// Makes a table on the host of the list's words, and numbers them. A gap gets NO_WORD.
Status lexicon_from_list(Arena *arena, const WordList *list, WordTable *table, int32_t **numbers);

// A word in a file or a message: PACKED_WORD_BYTES with its count and length, and then its bytes.
enum { PACKED_WORD_BYTES = sizeof(int64_t) + sizeof(uint16_t) };
char *word_pack(char *to, Span word, int64_t count);
// The list points into `bytes`.
Status word_list_unpack(Arena *arena, const char *bytes, int64_t count, WordList *list);

// Adds up the counts of equal words. The result has gaps.
Status word_list_merge(Arena *arena, const WordList *list, WordList *merged);

// places[i] is where `known` has the list's i-th word, or NO_WORD. If `known` has a word twice, one of its
// places is in `repeated`; otherwise that is negative.
Status word_list_match(const WordList *list, const WordList *known, int32_t *places, int64_t *repeated);
