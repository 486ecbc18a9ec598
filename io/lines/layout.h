// Works out from a file's first lines how it lists pairs: the separator, the columns, and where the data
// starts.
#pragma once

#include "io/datasets/triples.h"
#include "io/lines/header.h"

typedef enum { ROLE_ROW, ROLE_COLUMN, ROLE_VALUE, ROLE_TIME, ROLES } Role;

typedef struct {
  int separator;
  int fields[ROLES];  // Counted from 0, or ABSENT.
  int header_width;   // 0 without a header.
  Span header;        // In the head; see header_line.
  DateOrder date_order;
  int64_t data_offset;
  bool in_blocks;  // The Netflix Prize's form: a line "column:", then lines without the column.
  bool is_matrix_market, is_symmetric;
  int64_t shape[2], declared_count;  // Matrix Market's.
} Layout;

Status layout_detect(const char *path, Span head, const TripleOptions *options, Layout *layout);

// For messages: "user", "first word" and so on.
const char *role_word(Topic topic, Role role);

// Whether the record is a line "column:", and if so the column.
bool is_block_heading(Span field, int field_count, Span *column);
