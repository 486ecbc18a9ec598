// Lists of plain structs in a checkpoint.
#pragma once

#include "io/checkpoint/checkpoint.h"

// Collective: stores rank 0's `count` records, then rank 1's, and so on. They are copied to `arena`.
Status records_store(Store *store, Arena *arena, const char *name, const void *records, int64_t count,
                     size_t unit);
// The same for records that all ranks have.
Status records_store_once(Store *store, Arena *arena, const char *name, const void *records, int64_t count,
                          size_t unit);

// The saved arrays, if the run has resumed from a list of this name and not saved since. Otherwise NULL.
const Source *checkpoint_holding(const Checkpoint *checkpoint, const char *name);

// Reads them all. `records` is the address of a pointer.
Status records_recall(const Source *source, Arena *arena, const char *name, void *records, int64_t *count,
                      size_t unit);
// Reads a list of exactly `bytes` into place.
Status record_recall(const Source *source, const char *name, void *record, size_t bytes);
