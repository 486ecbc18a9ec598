#pragma once

#include <string.h>

#include "core/basics.h"

// memcpy on all threads: one core moves a fraction of what memory and PCIe can take.
static inline void parallel_copy(void *to, const void *from, size_t bytes) {
  const int64_t piece = 256 << 10;
#pragma omp parallel for if (bytes > 4 * (size_t)piece)
  for (int64_t at = 0; at < (int64_t)bytes; at += piece)
    memcpy((char *)to + at, (const char *)from + at, smaller(piece, (int64_t)bytes - at));
}
