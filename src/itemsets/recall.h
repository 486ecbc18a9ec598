#pragma once

#include <string.h>

#include "io/hdf5/source.h"

// Reads back what store_numbers has put in a checkpoint.
static inline Status recall_numbers(const Source *source, const char *name, StoredType type, void *numbers,
                                    int64_t count) {
  SCOPED Arena scratch = {0};
  Slab slab = {type, count, .count = count};
  TRY(source_read(source, &scratch, name, &slab));
  memcpy(numbers, slab.values, count * stored_bytes(type));
  return NULL;
}
