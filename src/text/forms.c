#include "text/forms.h"

#include <libstemmer.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <utf8proc.h>

#include "core/names.h"

// The blocks of unified and compatibility ideographs; the last is planes 2 and 3.
static bool is_ideograph(int32_t code) {
  return (code >= 0x3400 && code <= 0x4dbf) || (code >= 0x4e00 && code <= 0x9fff) ||
         (code >= 0xf900 && code <= 0xfaff) || (code >= 0x20000 && code <= 0x3ffff);
}

static Kind kind_among_words(int32_t code) {
  utf8proc_category_t category = utf8proc_category(code);
  if (category < UTF8PROC_CATEGORY_LU || category > UTF8PROC_CATEGORY_NO) return KIND_GAP;
  return is_ideograph(code) ? KIND_ALONE : KIND_LETTER;
}

Status character_kinds(Arena *arena, int rule, uint8_t **kinds) {
  uint8_t *table = *kinds = NEW(arena, uint8_t, CODE_POINTS);
  TRY(arena_status(arena));
#pragma omp parallel for
  for (int32_t code = 0; code < CODE_POINTS; code++)
    table[code] = rule == TOKENS_SPACES ? KIND_LETTER : kind_among_words(code);
  table[' '] = table['\t'] = KIND_GAP;
  table['\n'] = table['\r'] = KIND_BREAK;
  return NULL;
}

Status stemmer_check(const char *language) {
  struct sb_stemmer *stemmer = sb_stemmer_new(language, NULL);
  bool exists = stemmer != NULL;
  sb_stemmer_delete(stemmer);
  if (exists) return NULL;
  char known[1024] = "";
  for (const char **name = sb_stemmer_list(); *name; name++)
    snprintf(known + strlen(known), sizeof known - strlen(known), "%s%s", *known ? ", " : "", *name);
  return REFUSE("--stem takes one of %s; not \"%s\"", known, language);
}

enum { BASIC_PLANE = 0x10000 };

// One thread's tools, and its room for new words.
typedef struct {
  utf8proc_option_t options;
  struct sb_stemmer *stemmer;
  utf8proc_uint8_t *mapped;
  char ascii[STORED_BYTES_LIMIT];
  int8_t inertness[BASIC_PLANE];  // By character: 0 until it is known, then 1 or -1.
  char *next, *end;
} Shaper;

// The new form lasts until the shaper's next use. No bytes mean no memory.
typedef Span Reshape(Shaper *shaper, Span word);

static Span map(Shaper *shaper, Span word, utf8proc_option_t options) {
  utf8proc_uint8_t *mapped = NULL;
  utf8proc_ssize_t length = utf8proc_map((const utf8proc_uint8_t *)word.bytes, (utf8proc_ssize_t)word.length,
                                         &mapped, UTF8PROC_STABLE | UTF8PROC_COMPOSE | options);
  free(shaper->mapped);
  shaper->mapped = mapped;
  return (Span){(const char *)mapped, (size_t)larger(0, length)};
}

// Composing first makes equivalent spellings fold alike.
static Span fold_by_library(Shaper *shaper, Span word) {
  word = map(shaper, word, 0);
  return word.bytes && shaper->options ? map(shaper, word, shaper->options) : word;
}

// Whether folding leaves a character alone wherever it stands. In the basic plane, only marks and Hangul's
// jamo join the character before them.
static bool is_inert(Shaper *shaper, Span character, int32_t code) {
  if (code >= BASIC_PLANE) return false;
  if (!shaper->inertness[code]) {
    utf8proc_category_t category = utf8proc_category(code);
    bool may_join =
        (category >= UTF8PROC_CATEGORY_MN && category <= UTF8PROC_CATEGORY_ME) || code >> 8 == 0x11;
    shaper->inertness[code] =
        !may_join && spans_equal(fold_by_library(shaper, character), character) ? 1 : -1;
  }
  return shaper->inertness[code] > 0;
}

static Span fold(Shaper *shaper, Span word) {
  uint8_t high_bits = 0;
  for (size_t i = 0; i < word.length; i++) {
    uint8_t byte = word.bytes[i];
    high_bits |= byte;
    shaper->ascii[i] = (char)(shaper->options && byte >= 'A' && byte <= 'Z' ? byte | ' ' : byte);
  }
  if (high_bits < 0x80) return (Span){shaper->ascii, word.length};
  for (size_t at = 0, length = 0; at < word.length; at += length) {
    int32_t code = 0;
    length = utf8_decode((const uint8_t *)word.bytes + at, &code);
    if (!length || !is_inert(shaper, (Span){word.bytes + at, length}, code))
      return fold_by_library(shaper, word);
  }
  return word;
}

static Span stem(Shaper *shaper, Span word) {
  const sb_symbol *stemmed =
      sb_stemmer_stem(shaper->stemmer, (const sb_symbol *)word.bytes, (int)word.length);
  size_t length = sb_stemmer_length(shaper->stemmer);
  // Some stemmers take a whole word for an ending.
  return stemmed && !length ? word : (Span){(const char *)stemmed, length};
}

static bool store(Arena *arena, Shaper *shaper, Span form, Span *word) {
  enum { BLOCK_BYTES = 64 << 10 };
  if (!shaper->next || form.length > (size_t)(shaper->end - shaper->next)) {
#pragma omp critical
    shaper->next = NEW(arena, char, BLOCK_BYTES + WORD_PADDING);
    if (!shaper->next) return false;
    shaper->end = shaper->next + BLOCK_BYTES;
  }
  *word = (Span){memcpy(shaper->next, form.bytes, form.length), form.length};
  shaper->next += form.length;
  return true;
}

static Status reshape_all(Arena *arena, const WordList *list, Reshape *reshape, utf8proc_option_t options,
                          const char *language, bool *changed) {
  bool failed = false, any = false;
#pragma omp parallel reduction(|| : failed, any)
  {
    Shaper shaper = {.options = options, .stemmer = language ? sb_stemmer_new(language, NULL) : NULL};
    failed = language && !shaper.stemmer;
#pragma omp for schedule(dynamic, 4096)
    for (int64_t i = 0; i < list->count; i++) {
      if (!list->words[i].length || failed) continue;
      Span form = reshape(&shaper, list->words[i]);
      if (form.bytes && spans_equal(form, list->words[i])) continue;
      // No word within WORD_BYTES_LIMIT grows more than threefold.
      failed =
          !form.bytes || form.length > STORED_BYTES_LIMIT || !store(arena, &shaper, form, &list->words[i]);
      any = true;
    }
    sb_stemmer_delete(shaper.stemmer);
    free(shaper.mapped);
  }
  *changed |= any;
  return failed ? FAIL("out of host memory") : NULL;
}

Status words_fold(Arena *arena, const TextSettings *settings, const WordList *list, bool *changed) {
  if (settings->rule == TOKENS_SPACES) return NULL;
  return reshape_all(arena, list, fold, settings->keep_case ? 0 : UTF8PROC_CASEFOLD, NULL, changed);
}

Status words_stem(Arena *arena, const char *language, const WordList *list, bool *changed) {
  return reshape_all(arena, list, stem, 0, language, changed);
}
