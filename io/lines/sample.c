#include "io/lines/sample.h"

#include <ctype.h>

#include "io/lines/numbers.h"
#include "io/lines/plain.h"

static const char *end_of(const Sample *sample) { return sample->head.bytes + sample->head.length; }
static const char *next_line(const char *at) { return (const char *)rawmemchr(at, '\n') + 1; }

Status sample_open(Sample *sample, Arena *arena, Span head, int separator) {
  Span text = without_byte_order_mark(head);
  *sample = (Sample){head, text.bytes, .separator = separator, .rows = sample->all,
                     .cells = NEW(arena, Field, (int64_t)head.length + 1)};
  // Excel's way to name the separator.
  const char *at = text.bytes;
  if (text.length > 5 && memcmp(at, "sep=", 4) == 0 && strchr(",;\t|", at[4]) && strchr("\r\n", at[5])) {
    if (!separator) sample->separator = (unsigned char)at[4];
    sample->start = next_line(at);
  }
  return arena_status(arena);
}

void sample_skip_comments(Sample *sample) {
  for (const char *at = sample->start; at < end_of(sample); at = next_line(at)) {
    if (at[strspn(at, " \t\r")] == '\n') continue;
    if (!strchr("#%", at[0]) || !strchr(" #%\r\n", at[1])) return;
    sample->comment = at + strspn(at, "#% ");
    sample->start = next_line(at);
  }
}

// Leaves the row without an end if it has a bad quote.
static Row take_row(const char *at, const char *end, int separator, Field *cells) {
  Row row = {.start = at, .cells = cells};
  for (bool ended = false; !ended; at += ended ? 1 : separator_bytes(separator)) {
    if (!(at = field_read(at, end, separator, &cells[row.width], &(int){0}))) return (Row){0};
    if (cells[row.width++].text.length) row.filled = row.width;
    ended = *at == '\n';
  }
  row.end = at;
  if (separator == ' ') row.width = row.filled;
  return row;
}

void sample_take(Sample *sample, int separator) {
  Field *next = sample->cells;
  sample->separator = separator;
  sample->rows = sample->all;
  sample->count = 0;
  sample->commented = (Row){0};
  bool follows_blank = false;
  for (const char *at = sample->start; at && at < end_of(sample) && sample->count < SAMPLE_ROWS;) {
    Row row = take_row(at, end_of(sample), separator, next);
    row.follows_blank = follows_blank;
    follows_blank = !row.filled;
    if (row.filled) sample->rows[sample->count++] = row;
    if (row.filled) next += row.width;
    at = row.end;
  }
  if (!sample->comment || !sample->count) return;
  Row row = take_row(sample->comment, next_line(sample->comment), separator, next);
  if (row.filled > 1 && row.filled == sample->rows->filled) sample->commented = row;
}

bool row_has_number(const Row *row) {
  for (int i = 0; i < row->filled; i++)
    if (is_number(row_cell(row, i))) return true;
  return false;
}

// The right separator gives most rows enough cells, and leaves numbers standing alone.
static int best_separator(Sample *sample, int needed) {
  static const int candidates[] = {'\t', SEPARATOR_DOUBLE_COLON, ';', ',', '|', ' '};
  int best = candidates[0];
  double best_score = 0;
  for (int i = 0; i < LENGTH(candidates); i++) {
    sample_take(sample, candidates[i]);
    int score = 0;
    for (const Row *row = sample->rows; row < sample->rows + sample->count; row++)
      if (row->filled > 1) score += 1 + 2 * (row->filled >= needed) + row_has_number(row);
    // Spaces occur in any text, so they have to win clearly.
    double mean =
        (double)score / (double)larger(1, sample->count) - (candidates[i] == ' ' && best_score >= 3);
    if (mean > best_score) best = candidates[i];
    if (mean > best_score) best_score = mean;
  }
  return best;
}

void sample_take_columns(Sample *sample, int needed) {
  sample_take(sample, sample->separator ? sample->separator : best_separator(sample, needed));
}

bool sample_has_row_numbers(const Sample *sample) {
  for (int i = 1; i < sample->count; i++) {
    const Row *row = &sample->rows[i];
    double number = 0;
    if (row->width != sample->rows->filled + 1 || *row->start != '"' ||
        number_parse(row_cell(row, 0), true, &number) || number != i)
      return false;
  }
  return sample->count > 1;
}

bool same_shape(Span a, Span b) {
  size_t i = 0, j = 0;
  bool has_digits = false;
  while (i < a.length && j < b.length) {
    if (isdigit((unsigned char)a.bytes[i]) && isdigit((unsigned char)b.bytes[j])) {
      has_digits = true;
      while (i < a.length && isdigit((unsigned char)a.bytes[i])) i++;
      while (j < b.length && isdigit((unsigned char)b.bytes[j])) j++;
    } else if (a.bytes[i++] != b.bytes[j++]) {
      return false;
    }
  }
  return has_digits && i == a.length && j == b.length;
}

bool sample_tops_numbers(const Sample *sample, int column) {
  Span top = row_cell(sample->rows, column);
  int below = sample->count - 1, numbers = 0, codes = 0;
  if (below < 1 || !top.length || is_number(top) || is_missing_number(top)) return false;
  for (int i = 1; i <= below; i++) {
    Span text = row_cell(&sample->rows[i], column);
    if (spans_equal(text, top) || same_shape(text, top)) return false;
    numbers += is_number(text);
    codes += same_shape(text, row_cell(&sample->rows[1], column));
  }
  return numbers >= below - below / 10 || (codes == below && below >= PLAIN_ROWS / 2);
}
