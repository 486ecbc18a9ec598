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

// Returns the separator or newline after the field, or NULL if a quote is not closed properly. Adds the
// newlines within the field to `lines`.
const char *field_read(const char *at, const char *end, int separator, Field *field, int *lines);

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
