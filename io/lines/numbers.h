// Numbers and times as people write them. Each parser returns NULL, or why the text is not acceptable,
// worded to follow the text.
#pragma once

#include "core/basics.h"

// As typeset text has it.
#define MINUS_SIGN "\xe2\x88\x92"

// A finite decimal number. A comma is a decimal comma, unless it could separate thousands and
// `comma_is_certain` is false.
const char *number_parse(Span text, bool comma_is_certain, double *value);

static inline bool is_number(Span text) { return !number_parse(text, true, &(double){0}); }

// Whether the text is one of the words, in any case. The list has a space after each.
bool is_one_of(Span text, const char *words);

// What programs write for a number that is not there. It has to be reported, not taken for a heading.
bool is_missing_number(Span text);

// How to read 01/02/2024.
typedef enum { DATES_UNSAID, DATES_DAY_FIRST, DATES_MONTH_FIRST } DateOrder;

bool date_needs_order(Span text);
// The order in which alone such a text is a date, if there is one and the year has four digits.
DateOrder date_only_order(Span text);

// Seconds since 1970: a number, or a date with an optional time of day and zone.
const char *time_parse(Span text, DateOrder order, double *seconds);

// Each writes a number and a NUL, and returns the length.
enum { NUMBER_TEXT_BYTES = 32 };
int integer_format(int64_t value, char text[NUMBER_TEXT_BYTES]);
// With the fewest digits that read back as the same number.
int float_format(float value, char text[NUMBER_TEXT_BYTES]);
int double_format(double value, char text[NUMBER_TEXT_BYTES]);
// To 12 significant digits.
int rounded_format(double value, char text[NUMBER_TEXT_BYTES]);
