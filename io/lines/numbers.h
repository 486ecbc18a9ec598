// Numbers and times as people write them. Each parser returns NULL, or why the text is not acceptable,
// worded to follow the text.
#pragma once

#include "core/basics.h"

// A finite decimal number. A comma is a decimal comma, unless it could separate thousands and
// `comma_is_certain` is false.
const char *number_parse(Span text, bool comma_is_certain, double *value);

// Seconds since 1970: a number, or a date with an optional time of day and zone.
const char *time_parse(Span text, double *seconds);

// The fewest digits that read back as the same float. Returns the length.
enum { NUMBER_TEXT_BYTES = 32 };
int float_format(float value, char text[NUMBER_TEXT_BYTES]);
int double_format(double value, char text[NUMBER_TEXT_BYTES]);
