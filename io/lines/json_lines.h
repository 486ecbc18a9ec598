// Turns JSON Lines into plain text.
#pragma once

#include "core/basics.h"
#include "core/status.h"

typedef struct {
  const char *field;
  bool skip_invalid;
} JsonLines;

// Overwrites each line with its field's text, on one line and padded with spaces, so that no offset moves.
// The text ends in a newline. Works on all threads, and returns the earliest failure.
// A failure has no place in it: it is about the line that starts at `failed_at`.
Status json_lines_extract(const JsonLines *source, char *text, int64_t length, int64_t *failed_at);

// The complaint about bytes that are not UTF-8, in JSON or elsewhere.
Status refuse_invalid_text(void);
