// Batches of pairs that are read again and again: from a GPU's memory, the host's, or a scratch file.
#pragma once

#include "core/device.h"
#include "io/depot/spool.h"
#include "text/vectors/kernels.h"

// Grows, and loses its pairs when it does.
typedef struct {
  Pair *pairs;
  int64_t room;
} PairBuffer;

Status pair_buffer_reserve(Arena *arena, PairBuffer *buffer, int64_t count);

// Sorts pairs by their keys, which are below `key_count`, and keeps the order of equals.
// Fills offsets[0..key_count].
Status pairs_sort(const Pair *pairs, const int32_t *keys, int64_t count, int32_t key_count, Pair *sorted,
                  int64_t *offsets);

typedef struct {
  int64_t count;
  int32_t lowest_row, highest_row;  // If its rows rise.
  int64_t last_stretch;             // From 1.
  Pair *resident;                   // Its copy on a GPU, or NULL.
} Batch;

typedef struct {
  Spool spool;
  Batch *batches;
  struct Stretch *stretches;
  int64_t batch_count, batch_room, stretch_count, stretch_room;
  Arena memory;
} Stock;

// Leaves the stock empty, and ready for use.
void stock_clear(Stock *stock);

// Adds pairs offsets[i] to offsets[i + 1] to batch `first` + i, for `count` batches, which may be new.
Status stock_add(Stock *stock, const Pair *pairs, const int64_t *offsets, int64_t first, int64_t count);

Status stock_read(const Stock *stock, int64_t batch, Arena *arena, PairBuffer *buffer);

// Brings batches to the device of its arena. On a GPU they stay, until `spare_bytes` are used up.
typedef struct {
  Arena device_memory, memory;
  int64_t spare_bytes;
  PairBuffer on_host, on_device;
} Loader;

// The pairs last for the kernels that are queued before the next call.
Status loader_fetch(Loader *loader, Stock *stock, int64_t batch, const Pair **pairs);
// The batches that it has fetched must not be fetched again.
void loader_close(Loader *loader);
