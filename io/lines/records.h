// Turns the records of one block into entries.
#pragma once

#include "core/name_table.h"
#include "io/lines/layout.h"

// In a file of blocks, a heading has no row, and the entries under it have no column yet.
enum { NO_CODE = -1 };

typedef struct {
  const char *path;
  const TripleOptions *options;
  Layout layout;
  NameTable *row_table, *column_table;
} RecordReader;

// Writes codes, values and times to `entries` from `*next` on, and moves `*next` past them.
Status records_parse(const RecordReader *reader, Span text, int64_t first_line, const Entries *entries,
                     int64_t *next);
