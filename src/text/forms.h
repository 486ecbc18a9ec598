// What Unicode and Snowball say about characters and words.
#pragma once

#include "text/lexicon.h"
#include "text/settings.h"

// The table of text/tokens.h for a TokenRule.
Status character_kinds(Arena *arena, int rule, uint8_t **kinds);

// Refuses a language that has no stemmer.
Status stemmer_check(const char *language);

// Each replaces the list's words, with new ones in `arena`, and sets `changed` if any did.
// Folding does as the settings say; it may be nothing.
Status words_fold(Arena *arena, const TextSettings *settings, const WordList *list, bool *changed);
Status words_stem(Arena *arena, const char *language, const WordList *list, bool *changed);
