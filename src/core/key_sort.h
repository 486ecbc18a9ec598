// Sorts things with long keys, such as texts, on all threads.
//
// A key is looked at 64 bits at a time, and only as far as there are ties. So the things themselves, which
// lie anywhere in memory, are visited once for each of those levels, not for each comparison.
#pragma once

#include "core/arena.h"

typedef struct {
  const void *thing;
  uint64_t key;  // For the sort's own use.
} Sortable;

typedef struct {
  uint64_t (*key_at)(const void *context, const void *thing, int level);
  const void *context;
  int levels;
} Keys;

// By rising key of level 0, then of level 1, and so on.
Status sort_by_keys(Sortable *list, int64_t count, const Keys *keys);
