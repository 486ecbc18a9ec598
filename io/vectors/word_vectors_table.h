// Word vectors as a table under a header such as word, dimension_1, dimension_2, as a spreadsheet saves it.
#pragma once

#include <math.h>

#include "core/arena.h"
#include "io/lines/numbers.h"

typedef struct {
  int separator;  // 0 if the text is no such table.
  int width, word_column, columns;
  int *dimensions;  // By column: from 0, or negative.
  size_t data_offset;
} VectorTable;

// Looks for the header among the text's first lines.
Status vector_table_find(Arena *arena, const char *path, Span text, VectorTable *table);

// Leaves the word in `line`, which a newline has to follow sooner or later. Returns NULL or the fault, which
// follows `culprit` unless that is empty.
const char *vector_table_parse(const VectorTable *table, Span *line, float *values, Span *culprit);

// Returns NULL, or why the text is no coordinate.
static inline const char *coordinate_parse(Span text, bool comma_is_certain, float *value) {
  double number = 0;
  const char *fault = number_parse(text, comma_is_certain, &number);
  if (fault) return fault;
  return isfinite(*value = (float)number) ? NULL : "is too large for single precision";
}
