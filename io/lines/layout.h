// Works out from a file's first lines how it lists pairs: the separator, the columns, and where the data
// starts.
#pragma once

#include "io/triples.h"

typedef enum { ROLE_ROW, ROLE_COLUMN, ROLE_VALUE, ROLE_TIME, ROLES } Role;

enum { ABSENT = -1 };

typedef struct {
  int separator;
  int fields[ROLES];  // Counted from 0, or ABSENT.
  int header_width;   // 0 without a header.
  int64_t data_offset;
  bool in_blocks;  // The Netflix Prize's form: a line "column:", then lines without the column.
  bool is_matrix_market, is_symmetric;
  int64_t shape[2], declared_count;  // Matrix Market's.
} Layout;

Status layout_detect(const char *path, Span head, const TripleOptions *options, Layout *layout);

// Whether the record is a line "column:", and if so the column.
bool is_block_heading(Span field, int field_count, Span *column);
