// Works out from a file's first lines how it lists transactions.
#pragma once

#include "io/transactions/transactions.h"

typedef struct {
  BasketLayout layout;
  int separator;
  int64_t data_offset;
  // For a table and for flags: the columns' names. A column with an empty one is not read.
  Names header;
  Span header_line;    // In the head; see header_line.
  int pair_fields[2];  // For pairs: where the transaction and the item are, from 0.
} BasketFormat;

Status basket_format_detect(Arena *arena, const char *path, Span head, const TransactionOptions *options,
                            BasketFormat *format);

typedef enum { FLAG_NEITHER = -1, FLAG_OFF, FLAG_ON } Flag;
Flag flag_parse(Span text);
