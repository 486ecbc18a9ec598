// Writes a table as TSV, or as CSV if the output's name says so. Lines are formatted on all threads.
//
// In TSV, text is exact, with tab, newline, carriage return and backslash escaped. CSV is for
// spreadsheets: text that would be taken for a formula gets an apostrophe in front.
#pragma once

#include "core/names.h"
#include "io/output.h"

typedef struct Line Line;

// Each adds a cell.
void line_text(Line *line, Span text);
void line_float(Line *line, float value);
void line_double(Line *line, double value);
void line_integer(Line *line, int64_t value);
// To 12 significant digits.
void line_rounded(Line *line, double value);
// Names joined by commas. A comma or a backslash in a name gets a backslash in front.
void line_list(Line *line, const Names *names, const int32_t *numbers, int32_t count);

// For lines that are formatted ahead of their turn, and later given to a table's writer. `path` is the
// output's. NULL if the arena has no room.
Line *line_create(Arena *arena, const char *path);
void line_free(Line *line);
// Begins another line, unless this one has no cells.
void line_end(Line *line);
// The lines that have ended, until the next is begun. They are then gone.
Status line_take(Line *line, Span *text);

// Adds the cells of line `index`. With none, the line is left out.
typedef void LineWriter(Line *line, int64_t index, const void *context);

// A table is collective, and rank 0 writes it. `header` separates its names by tabs.
typedef struct {
  Comm *comm;
  Writer writer;
  bool is_csv;
  Line *parts;  // Each thread's text. Its room is kept from one append to the next.
  int part_count;
  Arena memory;
} Table;

Status table_open(Table *table, Comm *comm, const Output *output, const char *header);
// Appends rank 0's `count` lines, then rank 1's, and so on.
Status table_append(Table *table, int64_t count, LineWriter *write, const void *context);
// Always follows table_open, with the outcome so far.
Status table_close(Table *table, Status status);

// All three in one.
Status table_write(Comm *comm, const Output *output, const char *header, int64_t count, LineWriter *write,
                   const void *context);
