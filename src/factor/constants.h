// The numbers of factor/kernels.h, apart so that OpenCL C can read them.
#pragma once

enum { FACTOR_LIMIT = 512 };

// What `compare` adds up: the objective's share of the listed pairs, and the errors after clipping.
enum { SUM_LOSS, SUM_SQUARED_ERROR, SUM_ABSOLUTE_ERROR, COMPARISON_SUMS };

// See Bands.
enum { GROUP_SIZE = 8, NARROW_BAND = 0xffff };
