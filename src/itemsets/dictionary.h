// The frequent items, numbered from the most frequent; equal counts go by the order of the names.
#pragma once

#include "io/transactions/transactions.h"

enum { NO_ITEM = -1 };

// Items by their number among the transactions' names.
typedef struct {
  const int32_t *names;
  int32_t count;
} Selection;

typedef struct {
  Names names;
  int32_t *counts;
  int32_t *items;         // By the transactions' name: its item, or NO_ITEM.
  int32_t distinct;       // Names that occur, frequent or not.
  int32_t highest_count;  // Of those that are not excluded.
} Dictionary;

// With `top` above 0, `least` rises to the count of the item in that place.
Status dictionary_build(Arena *arena, const Transactions *transactions, const Census *census,
                        Selection excluded, int64_t top, int32_t *least, Dictionary *dictionary);
