// Cuts delimited text into records and fields. Text given to these functions ends in a newline.
//
// A field that starts with a double quote runs to the closing one, over separators and newlines, and ""
// within it stands for one quote. Spaces round a field are padding.
#pragma once

#include <string.h>

#include "core/basics.h"

// A separator is a character. ' ' stands for any run of spaces and tabs.
enum { SEPARATOR_DOUBLE_COLON = 256 };

typedef struct {
  Span text;
  bool has_doubled_quotes;
} Field;

enum { FIELD_LIMIT = 256 };

typedef struct {
  Field fields[FIELD_LIMIT];
  int count;  // Up to the last field that is not empty, so 0 for a blank line or an empty row.
  int lines;
} Record;

// The first space, control character or `stop`. Eight bytes at a time, as a field's length cannot be
// predicted.
static inline const char *run_end(const char *at, const char *end, char stop) {
  const uint64_t ones = 0x0101010101010101;
  for (uint64_t word = 0; end - at >= (int)sizeof word; at += sizeof word) {
    memcpy(&word, at, sizeof word);
    uint64_t others = word ^ ones * (uint8_t)stop;
    uint64_t found = (((word - ones * (' ' + 1)) & ~word) | ((others - ones) & ~others)) & ones * 0x80;
    if (found) return at + __builtin_ctzll(found) / 8;
  }
  while ((uint8_t)*at > ' ' && *at != stop) at++;
  return at;
}

// As field_read, without its short cut.
const char *field_read_any(const char *at, const char *end, int separator, Field *field, int *lines);

// Returns the separator or newline after the field, or NULL if a quote is not closed properly. Adds the
// newlines within the field to `lines`.
static inline const char *field_read(const char *at, const char *end, int separator, Field *field,
                                     int *lines) {
  // Most fields are one run of characters, in quotes or not.
  const bool is_quoted = *at == '"', is_doubled = separator == SEPARATOR_DOUBLE_COLON;
  const char mark = (char)(is_doubled ? ':' : separator);
  const char *last = run_end(at + is_quoted, end, (char)(is_quoted ? '"' : mark)), *after = last + is_quoted;
  if (last == at || (is_quoted && *last != '"')) return field_read_any(at, end, separator, field, lines);
  after += *after == '\r' && after[1] == '\n';
  if (*after != '\n' && (*after != mark || (is_doubled && after[1] != mark)))
    return field_read_any(at, end, separator, field, lines);
  *field = (Field){{at + is_quoted, (size_t)(last - at - is_quoted)}, false};
  return after;
}

static inline int separator_bytes(int separator) { return separator == SEPARATOR_DOUBLE_COLON ? 2 : 1; }

// Returns the start of the next record, or NULL if a quote is not closed properly.
const char *record_split(const char *at, const char *end, int separator, Record *record);

// The field's text with doubled quotes undone, cut to `capacity`. May point into `room`.
Span field_unquoted(Field field, char *room, size_t capacity);

// Follows the quotes from the start of a line, and returns whether one is open at the end.
// `last_boundary`, unless NULL, is moved to the end of the last whole record.
bool quotes_scan(Span text, int separator, bool open, const char **last_boundary);

// Whether the text from `at` starts with this line. No text starts with an empty one.
static inline bool starts_with_line(const char *at, const char *end, Span line) {
  return line.length && (size_t)(end - at) >= line.length && at[line.length - 1] == '\n' &&
         memcmp(at, line.bytes, line.length) == 0;
}

int64_t newlines_in(Span text);
