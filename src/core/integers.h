// Whole numbers on the host.
#pragma once

#include <stdint.h>

__extension__ typedef unsigned __int128 Wide;

// For qsort and bsearch, of int32_t that are not negative.
static inline int compare_numbers(const void *a, const void *b) {
  return *(const int32_t *)a - *(const int32_t *)b;
}
