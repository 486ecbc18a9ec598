#include "io/vectors/word_vectors_table.h"

#include <stdlib.h>

#include "io/lines/header.h"
#include "io/lines/plain.h"

enum { HEAD_BYTES = 64 << 10 };

// From 0, or ABSENT.
static int dimension_of(Span name) {
  static const char prefix[] = "dimension";
  char key[KEY_BYTES], *end = NULL;
  header_key(name, key);
  long number = strncmp(key, prefix, strlen(prefix)) == 0 ? strtol(key + strlen(prefix), &end, 10) : 0;
  return number > 0 && number < HEAD_BYTES && !*end ? (int)number - 1 : ABSENT;
}

static bool has_dimensions(const Row *header) {
  for (int column = 0; column < header->filled; column++)
    if (dimension_of(row_cell(header, column)) != ABSENT) return true;
  return false;
}

static bool mentions(Span text, const char *word) {
  return memmem(text.bytes, text.length, word, strlen(word));
}

Status vector_table_find(Arena *arena, const char *path, Span text, VectorTable *table) {
  SCOPED Arena scratch = {0};
  Sample sample;
  const char *last = memrchr(text.bytes, '\n', smaller(HEAD_BYTES, (int64_t)text.length));
  Span head = {text.bytes, last ? (size_t)(last + 1 - text.bytes) : 0};
  *table = (VectorTable){0};
  // Most files are no tables, and need not be cut by every separator.
  if (!mentions(head, "imension") && !mentions(head, "IMENSION")) return NULL;
  TRY(sample_open(&sample, &scratch, head, 0));
  sample_skip_comments(&sample);
  table->word_column = header_find_words(&sample, has_dimensions);
  if (table->word_column == ABSENT) return NULL;
  const Row *header = sample.rows;
  table->separator = sample.separator;
  table->columns = header->filled;
  table->data_offset = header->end - text.bytes;
  table->dimensions = NEW(arena, int, header->filled);
  int *uses = NEW(&scratch, int, HEAD_BYTES);
  TRY(status_first(arena_status(arena), arena_status(&scratch)));
  for (int column = 0; column < header->filled; column++) {
    int dimension = table->dimensions[column] = dimension_of(row_cell(header, column));
    if (dimension != ABSENT) uses[dimension]++;
    table->width += dimension != ABSENT;
  }
  for (int k = 0; k < table->width; k++)
    if (uses[k] != 1)
      return failure_at_line(path, line_at(text.bytes, header->start),
                             REFUSE("the header has to have dimension_%d once", k + 1));
  return NULL;
}

const char *vector_table_parse(const VectorTable *table, Span *line, float *values, Span *culprit) {
  const char *at = line->bytes, *end = (const char *)rawmemchr(at, '\n') + 1;
  for (int column = 0; column < table->columns; column++) {
    Field field;
    if (column > 0 && *at++ == '\n') return "there are fewer cells than the header has";
    if (!(at = field_read(at, end, table->separator, &field, &(int){0})))
      return "a quote is not closed on its line";
    if (column == table->word_column) *line = field.text;
    if (table->dimensions[column] == ABSENT) continue;
    const char *fault =
        coordinate_parse(field.text, table->separator == ';', &values[table->dimensions[column]]);
    if (!fault) continue;
    *culprit = field.text;
    return field.text.length ? fault : "a number is missing";
  }
  return at[strspn(at, " \t\r,;|")] == '\n' ? NULL : "there are more cells than the header has";
}
