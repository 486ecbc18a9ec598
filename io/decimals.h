// Writes numbers as text.
#pragma once

#include "core/basics.h"

// All that a double holds exactly.
static const double POWERS_OF_TEN[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
                                       1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

// Each writes a number and a NUL, and returns the length.
enum { NUMBER_TEXT_BYTES = 32 };
int integer_format(int64_t value, char text[NUMBER_TEXT_BYTES]);
// With the fewest digits that read back as the same number.
int float_format(float value, char text[NUMBER_TEXT_BYTES]);
int double_format(double value, char text[NUMBER_TEXT_BYTES]);
// To 12 significant digits.
int rounded_format(double value, char text[NUMBER_TEXT_BYTES]);
