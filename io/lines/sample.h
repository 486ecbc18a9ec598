// The first rows of delimited text, by which a reader judges the file's form.
#pragma once

#include "core/names.h"
#include "io/lines/fields.h"

// So many rows make a pattern plain, and so many may stand above a header.
enum { SAMPLE_ROWS = 200, PLAIN_ROWS = 8, TITLE_ROWS = 20 };

typedef struct {
  const char *start, *end;
  Field *cells;
  int width, filled;  // All its cells, and those up to the last that is not empty.
  bool follows_blank;
} Row;

typedef struct {
  Span head;
  const char *start;    // Past a byte-order mark, a line "sep=;" and any comments that were skipped.
  const char *comment;  // The text of the last of those comments, or NULL.
  int separator;        // 0 while it is not known.
  Row *rows;            // Not the blank ones.
  int count;
  Row commented;  // The last comment, if it has as many cells as the first row: it may be the header.
  Row all[SAMPLE_ROWS];
  Field *cells;
} Sample;

// `head` is the file's first whole lines, and `separator` is 0 unless the user named one. Takes no rows yet.
Status sample_open(Sample *sample, Arena *arena, Span head, int separator);

// "#12" may be an identifier, but "# 12" and "% 12" are comments.
void sample_skip_comments(Sample *sample);

// Cuts the rows. They end before one with a bad quote, which is left to the parser.
void sample_take(Sample *sample, int separator);

// Takes the rows by the known separator, or by the one that gives most of them `needed` cells.
void sample_take_columns(Sample *sample, int needed);

// Makes a later row the first.
static inline void sample_drop(Sample *sample, int rows) {
  sample->rows += rows;
  sample->count -= rows;
}

static inline Span row_cell(const Row *row, int index) {
  return index >= 0 && index < row->width ? row->cells[index].text : (Span){"", 0};
}

bool row_has_number(const Row *row);

// Whether the first row stands over R's row numbers, a first column that R leaves out of the header.
bool sample_has_row_numbers(const Sample *sample);

// Whether the first row's cell is a word above numbers, or above codes such as U17 and U4021.
bool sample_tops_numbers(const Sample *sample, int column);

// Whether two cells are the same but for their digits, of which they have some.
bool same_shape(Span a, Span b);
