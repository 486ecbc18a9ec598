// Lists of words that users give. Both functions are collective, and give every rank the whole list.
#pragma once

#include "text/lexicon.h"
#include "text/settings.h"

// The file's tokens by the corpus's rule, folded as its words are. The list has no counts.
Status stop_words_read(Comm *comm, Arena *arena, const TextSettings *settings, WordList *list);

// The words of a vocabulary in HDF5, or a table's column of words, or the first word of each line of a text.
// The counts are 0.
Status vocabulary_file_read(Comm *comm, Arena *arena, const TextSettings *settings, WordList *list);
