#include "io/lines/fields.h"

#include <string.h>

static bool is_padding(char c, int separator) {
  return c == ' ' || c == '\r' || (c == '\t' && separator != '\t');
}

// The length of the separator at `at`, or 0.
static int separator_at(const char *at, int separator) {
  if (separator == SEPARATOR_DOUBLE_COLON) return at[0] == ':' && at[1] == ':' ? 2 : 0;
  return *at == separator || (separator == ' ' && *at == '\t');
}

// From just inside an opening quote. NULL if there is none.
static const char *closing_quote(const char *at, const char *end, bool *doubled) {
  while ((at = memchr(at, '"', end - at)) && at + 1 < end && at[1] == '"') {
    *doubled = true;
    at += 2;
  }
  return at;
}

int64_t newlines_in(Span text) {
  // Byte-sized counts vectorize best, and cannot overflow in a piece this long.
  enum { PIECE = 240 };
  int64_t count = 0;
  size_t at = 0;
  for (; at + PIECE <= text.length; at += PIECE) {
    uint8_t found = 0;
    for (int i = 0; i < PIECE; i++) found += text.bytes[at + i] == '\n';
    count += found;
  }
  for (; at < text.length; at++) count += text.bytes[at] == '\n';
  return count;
}

const char *field_read_any(const char *at, const char *end, int separator, Field *field, int *lines) {
  while (is_padding(*at, separator)) at++;
  const char *first = at, *close = NULL;
  bool doubled = false;
  if (*at == '"') {
    if (!(close = closing_quote(at + 1, end, &doubled))) return NULL;
    at = close + 1;
  }
  while (*at != '\n' && !separator_at(at, separator)) at++;
  const char *last = at;
  while (last > first && is_padding(last[-1], separator)) last--;
  *field = (Field){{first, (size_t)(last - first)}, false};
  if (!close) return at;

  int64_t newlines = newlines_in((Span){first, (size_t)(close - first)});
  *lines += (int)newlines;
  if (last == close + 1) *field = (Field){{first + 1, (size_t)(close - first - 1)}, doubled};
  // Text after the closing quote shows that the quotes were only text, and those must not swallow lines.
  return last == close + 1 || newlines == 0 ? at : NULL;
}

const char *record_split(const char *at, const char *end, int separator, Record *record) {
  record->count = 0;
  record->lines = 1;
  Field beyond;
  for (int index = 0;; index++) {
    Field *field = index < FIELD_LIMIT ? &record->fields[index] : &beyond;
    if (!(at = field_read(at, end, separator, field, &record->lines))) return NULL;
    if (index < FIELD_LIMIT && field->text.length) record->count = index + 1;
    if (*at == '\n') return at + 1;
    at += separator_bytes(separator);
  }
}

Span field_unquoted(Field field, char *room, size_t capacity) {
  if (!field.has_doubled_quotes) return field.text;
  size_t length = 0;
  for (size_t at = 0; at < field.text.length && length < capacity; at += field.text.bytes[at] == '"' ? 2 : 1)
    room[length++] = field.text.bytes[at];
  return (Span){room, length};
}

static bool starts_field(const char *first, const char *at, int separator) {
  while (at > first && is_padding(at[-1], separator) && !separator_at(at - 1, separator)) at--;
  int width = separator_bytes(separator);
  return at == first || at[-1] == '\n' || (at - first >= width && separator_at(at - width, separator));
}

bool quotes_scan(Span text, int separator, bool open, const char **last_boundary) {
  const char *at = text.bytes, *end = at + text.length;
  while (at < end) {
    bool doubled = false;
    const char *quote = open ? closing_quote(at, end, &doubled) : memchr(at, '"', end - at);
    const char *newline = last_boundary && !open ? memrchr(at, '\n', (quote ? quote : end) - at) : NULL;
    if (newline) *last_boundary = newline + 1;
    if (!quote) break;
    open = !open && starts_field(text.bytes, quote, separator);
    at = quote + 1;
  }
  return open;
}
