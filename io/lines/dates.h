// Times as people write them.
#pragma once

#include "core/basics.h"

// How to read 01/02/2024.
typedef enum { DATES_UNSAID, DATES_DAY_FIRST, DATES_MONTH_FIRST } DateOrder;

bool date_needs_order(Span text);
// The order in which alone such a text is a date, if there is one and the year has four digits.
DateOrder date_only_order(Span text);

// Seconds since 1970: a number, or a date with an optional time of day and zone. Returns as
// number_parse does.
const char *time_parse(Span text, DateOrder order, double *seconds);
