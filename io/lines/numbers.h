// Numbers as people write them.
#pragma once

#include "core/basics.h"

enum { LONGEST_NUMBER = 127 };

static inline bool is_digit(char c) { return c >= '0' && c <= '9'; }

// As typeset text has it.
#define MINUS_SIGN "\xe2\x88\x92"

// A finite decimal number. Returns NULL, or why the text is not acceptable, worded to follow the text. A
// comma is a decimal comma, unless it could separate thousands and `comma_is_certain` is false.
const char *number_parse(Span text, bool comma_is_certain, double *value);

static inline bool is_number(Span text) { return !number_parse(text, true, &(double){0}); }

// Whether the text is one of the words, in any case. The list has a space after each.
bool is_one_of(Span text, const char *words);

// What programs write for a number that is not there. It has to be reported, not taken for a heading.
bool is_missing_number(Span text);
