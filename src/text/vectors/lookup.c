#include "text/vectors/lookup.h"

#include "text/forms.h"

static const TextSettings CASE_FOLDING = {.rule = TOKENS_WORDS};

static Status reshape(Arena *arena, const TextSettings *forms, const Names *words, Names *reshaped) {
  SCOPED Arena scratch = {0};
  WordList list = {words->count, NEW(&scratch, Span, words->count), NULL};
  TRY(arena_status(&scratch));
  // What is too long for a word of a corpus is made a gap, and so stays as it is.
  for (int32_t i = 0; i < words->count; i++)
    if (name_span(words, i).length <= WORD_BYTES_LIMIT) list.words[i] = name_span(words, i);
  TRY(words_fold(&scratch, forms, &list, &(bool){false}));
  if (forms->stem) TRY(words_stem(&scratch, forms->stem, &list, &(bool){false}));
  for (int32_t i = 0; i < words->count; i++)
    if (!list.words[i].length) list.words[i] = name_span(words, i);
  return names_from_spans(arena, list.words, list.count, reshaped);
}

Status lookup_ignore_case(Lookup *lookup, Arena *arena) {
  SCOPED Arena scratch = {0};
  int32_t *first_plus_one = NEW(&scratch, int32_t, lookup->words.count);
  TRY(arena_status(&scratch));
  TRY(reshape(arena, &CASE_FOLDING, &lookup->words, &lookup->folded));
  TRY(names_match(arena, &lookup->folded, &lookup->folded, &lookup->firsts));
  for (int32_t word = 0; word < lookup->words.count; word++) {
    int32_t *first = &first_plus_one[lookup->firsts[word]];
    if (!*first) *first = word + 1;
    lookup->firsts[word] = *first - 1;
  }
  return NULL;
}

Status lookup_find(const Lookup *lookup, Arena *arena, const Names *queries, Names *forms,
                   int32_t **numbers) {
  TextSettings settings = lookup->firsts ? CASE_FOLDING : lookup->forms;
  settings.stem = lookup->forms.stem;
  TRY(reshape(arena, &settings, queries, forms));
  TRY(names_match(arena, forms, lookup->firsts ? &lookup->folded : &lookup->words, numbers));
  for (int32_t i = 0; i < queries->count; i++)
    (*numbers)[i] = (*numbers)[i] < lookup->words.count ? lookup_first(lookup, (*numbers)[i]) : UNKNOWN_WORD;
  return NULL;
}
