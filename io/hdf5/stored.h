// What reading and writing HDF5 have in common.
#pragma once

#include "core/real.h"

// The version of the files' layout. See docs/files.md.
enum { LODE_FORMAT = 1 };

// The values of lode_kind.
#define RATINGS_KIND "ratings"
#define MODEL_KIND "model"
#define TRANSACTIONS_KIND "transactions"
#define ITEMSETS_KIND "itemsets"
#define SAMPLES_KIND "samples"
#define CODES_KIND "codes"
#define CHECKPOINT_KIND "checkpoint"

typedef enum { STORED_BOOL, STORED_BYTE, STORED_INT32, STORED_INT64, STORED_FLOAT, STORED_DOUBLE } StoredType;

static inline StoredType stored_real(Precision precision) {
  return precision == PRECISION_DOUBLE ? STORED_DOUBLE : STORED_FLOAT;
}

static inline size_t stored_bytes(StoredType type) {
  return type <= STORED_BYTE ? 1 : type == STORED_INT32 || type == STORED_FLOAT ? 4 : 8;
}

// Rows `first` to `first + count` of an array of `rows` rows. A width of 0 makes it one-dimensional.
typedef struct {
  StoredType type;
  int64_t rows, width;
  int64_t first, count;
  void *values;
} Slab;
