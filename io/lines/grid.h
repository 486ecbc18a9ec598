// Delimited text that is all numbers, a row of a matrix on each line.
#pragma once

#include "io/arrays/array.h"

// Parses the array's open file into a temporary one, which takes its place, and fills in the shape.
// Comments, titles, a header and a column of row names are passed over.
Status grid_spool(Array *array, const ArrayOptions *options);
