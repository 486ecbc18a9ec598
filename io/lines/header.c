#include "io/lines/header.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>
#include <utf8proc.h>

#include "io/lines/plain.h"

void header_key(Span name, char key[KEY_BYTES]) {
  enum { CHARACTER_BYTES = 4, NO_BREAK_SPACE = 0xa0 };
  const uint8_t *at = (const uint8_t *)name.bytes, *end = at + name.length;
  uint8_t *to = (uint8_t *)key;
  while (at < end && to + CHARACTER_BYTES < (uint8_t *)key + KEY_BYTES) {
    int32_t code = 0;
    at += larger(1, utf8proc_iterate(at, end - at, &code));
    if (code < 0) *to++ = '?';
    if (code > NO_BREAK_SPACE || (code >= 0 && isalnum(code)))
      to += utf8proc_encode_char(utf8proc_tolower(code), to);
  }
  *to = '\0';
}

// How many bars stand before the word in the list, or ABSENT.
static int tier_of(const char *list, const char *word, size_t length) {
  int tier = 0;
  for (size_t bytes = 0; (bytes = strcspn(list += strspn(list, " "), " ")); list += bytes) {
    if (bytes == length && memcmp(list, word, length) == 0) return tier;
    tier += *list == '|';
  }
  return ABSENT;
}

static int preference_of(Span name, Heading heading) {
  char key[KEY_BYTES];
  header_key(name, key);
  size_t length = strlen(key);
  int tier = tier_of(heading.keys, key, length);
  for (size_t stem = 1; tier == ABSENT && heading.endings && stem < length; stem++)
    if (tier_of(heading.endings, key + stem, length - stem) != ABSENT)
      tier = tier_of(heading.keys, key, stem);
  return tier;
}

int header_find(const Row *header, Heading heading) {
  int best = ABSENT, best_tier = INT32_MAX;
  for (int column = 0; column < header->filled; column++) {
    int tier = preference_of(row_cell(header, column), heading);
    if (tier == ABSENT || tier >= best_tier) continue;
    best = column;
    best_tier = tier;
  }
  return best;
}

int header_mention(Span name, const char *keys) {
  const unsigned char *bytes = (const unsigned char *)name.bytes;
  int found = ABSENT;
  for (size_t start = 0, end = 1; end <= name.length; end++) {
    if (end < name.length && !ispunct(bytes[end]) && bytes[end] != ' ' &&
        !(islower(bytes[end - 1]) && isupper(bytes[end])))
      continue;
    if (preference_of((Span){name.bytes + start, end - start}, (Heading){keys, " s id "}) != ABSENT)
      found = (int)start;
    start = end;
  }
  return found;
}

Span listed_next(const char **list) {
  Span entry = {*list, strcspn(*list, ",")};
  *list = entry.bytes[entry.length] ? entry.bytes + entry.length + 1 : NULL;
  for (; entry.length && *entry.bytes == ' '; entry.length--) entry.bytes++;
  while (entry.length && entry.bytes[entry.length - 1] == ' ') entry.length--;
  return entry;
}

bool listed_is_number(Span entry) {
  return entry.length && strspn(entry.bytes, "0123456789") == entry.length;
}

int listed_find(const Row *header, Span entry) {
  if (listed_is_number(entry)) return (int)smaller(INT32_MAX / 2, strtol(entry.bytes, NULL, 10)) - 1;
  char wanted[KEY_BYTES], key[KEY_BYTES];
  header_key(entry, wanted);
  // "a+b" and "a-b" have one key, so a loose match counts only if it is the only one.
  int loose = ABSENT, loose_count = 0, cased = ABSENT;
  for (int column = 0; column < header->filled && entry.length; column++) {
    Span name = row_cell(header, column);
    if (spans_equal(name, entry)) return column;
    if (cased == ABSENT && name.length == entry.length && !strncasecmp(name.bytes, entry.bytes, name.length))
      cased = column;
    header_key(name, key);
    if (!*key || strcmp(key, wanted) != 0) continue;
    loose = column;
    loose_count++;
  }
  return cased == ABSENT && loose_count == 1 ? loose : cased;
}

// The first name in the list that the header lacks. Without one, its bytes are NULL.
static Span lacking(const Row *header, const char *list) {
  while (list) {
    Span entry = listed_next(&list);
    if (entry.length && !listed_is_number(entry) && listed_find(header, entry) == ABSENT) return entry;
  }
  return (Span){0};
}

bool listed_has_names(const char *list) { return lacking(&(Row){0}, list).bytes; }

const Row *listed_header(Sample *sample, const char *list) {
  for (int i = 0; i < sample->count; i++) {
    if (lacking(&sample->rows[i], list).bytes) continue;
    sample_drop(sample, i);
    return sample->rows;
  }
  return lacking(&sample->commented, list).bytes ? NULL : &sample->commented;
}

Status listed_refuse(const char *path, const Sample *sample, const char *list) {
  TRY(check_utf8(path, sample->head, ENCODING_OPTION));
  // The header is likely the row that gets furthest in the list.
  Span name = lacking(&sample->commented, list);
  for (int i = 0; i < sample->count; i++) {
    Span other = lacking(&sample->rows[i], list);
    if (other.bytes > name.bytes) name = other;
  }
  return REFUSE("%s: there is no column \"%.*s\", which --columns names", path, (int)name.length, name.bytes);
}

int header_find_words(Sample *sample, bool other(const Row *header)) {
  const char known[] = {(char)sample->separator, '\0'};
  for (const char *separator = *known ? known : "\t;,| "; *separator; separator++) {
    sample_take(sample, *separator);
    for (int i = 0; i < smaller(TITLE_ROWS, sample->count); i++) {
      int column = header_find(&sample->rows[i], (Heading){" word words token term ", NULL});
      if (column == ABSENT || !other(&sample->rows[i])) continue;
      sample_drop(sample, i);
      return column;
    }
  }
  return ABSENT;
}
