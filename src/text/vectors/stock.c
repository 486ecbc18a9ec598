#include "text/vectors/stock.h"

#include "core/sparse.h"

// A batch is a chain of these, in pairs from the spool's start.
typedef struct Stretch {
  int64_t first, count, previous;
} Stretch;

Status pair_buffer_reserve(Arena *arena, PairBuffer *buffer, int64_t count) {
  if (buffer->pairs && count <= buffer->room) return NULL;
  arena_release(arena, buffer->pairs);
  // Batches differ a little, and should not each take a new buffer.
  buffer->room = count + count / 16;
  buffer->pairs = NEW(arena, Pair, buffer->room);
  return arena_status(arena);
}

Status pairs_sort(const Pair *pairs, const int32_t *keys, int64_t count, int32_t key_count, Pair *sorted,
                  int64_t *offsets) {
  SCOPED Arena scratch = {0};
  SortPlan plan;
  TRY(sort_plan(&scratch, keys, count, 0, key_count, offsets, &plan));
#pragma omp parallel for
  for (int part = 0; part < plan.parts; part++) {
    int64_t *cursors = plan.cursors + (int64_t)part * key_count,
            end = share_start(count, plan.parts, part + 1);
    for (int64_t i = share_start(count, plan.parts, part); i < end; i++)
      sorted[cursors[keys[i]]++] = pairs[i];
  }
  return NULL;
}

void stock_clear(Stock *stock) {
  spool_clear(&stock->spool);
  arena_free(&stock->memory);
  *stock = (Stock){.spool = stock->spool};
}

static void *grown(Arena *arena, void *array, int64_t *room, int64_t wanted, size_t unit) {
  if (wanted <= *room) return array;
  int64_t kept = *room;
  return arena_resize(arena, array, kept, *room = 2 * wanted, unit);
}

Status stock_add(Stock *stock, const Pair *pairs, const int64_t *offsets, int64_t first, int64_t count) {
  stock->batch_count = larger(stock->batch_count, first + count);
  stock->batches =
      grown(&stock->memory, stock->batches, &stock->batch_room, stock->batch_count, sizeof(Batch));
  stock->stretches = grown(&stock->memory, stock->stretches, &stock->stretch_room,
                           stock->stretch_count + count, sizeof(Stretch));
  TRY(arena_status(&stock->memory));
  int64_t start = stock->spool.size / (int64_t)sizeof(Pair) - offsets[0];
  for (int64_t i = 0; i < count; i++) {
    Batch *batch = &stock->batches[first + i];
    int64_t length = offsets[i + 1] - offsets[i];
    if (!length) continue;
    stock->stretches[stock->stretch_count++] = (Stretch){start + offsets[i], length, batch->last_stretch};
    *batch = (Batch){batch->count + length, pairs[offsets[i]].row, pairs[offsets[i + 1] - 1].row,
                     stock->stretch_count, NULL};
  }
  return spool_append(&stock->spool, pairs + offsets[0],
                      (offsets[count] - offsets[0]) * (int64_t)sizeof(Pair));
}

Status stock_read(const Stock *stock, int64_t batch, Arena *arena, PairBuffer *buffer) {
  const int64_t unit = sizeof(Pair);
  int64_t left = stock->batches[batch].count;
  TRY(pair_buffer_reserve(arena, buffer, left));
  for (int64_t next = stock->batches[batch].last_stretch; next;) {
    Stretch stretch = stock->stretches[next - 1];
    left -= stretch.count;
    TRY(spool_read(&stock->spool, buffer->pairs + left, stretch.first * unit, stretch.count * unit));
    next = stretch.previous;
  }
  return NULL;
}

Status loader_fetch(Loader *loader, Stock *stock, int64_t batch, const Pair **pairs) {
  Device *device = loader->device_memory.device;
  Batch *wanted = &stock->batches[batch];
  if ((*pairs = wanted->resident)) return NULL;
  TRY(stock_read(stock, batch, &loader->memory, &loader->on_host));
  *pairs = loader->on_host.pairs;
  if (!device_is_gpu(device)) return NULL;
  int64_t bytes = wanted->count * (int64_t)sizeof(Pair);
  if (bytes <= loader->spare_bytes) {
    loader->spare_bytes -= bytes;
    wanted->resident = NEW(&loader->device_memory, Pair, wanted->count);
    TRY(arena_status(&loader->device_memory));
  } else {
    TRY(pair_buffer_reserve(&loader->device_memory, &loader->on_device, wanted->count));
  }
  Pair *target = wanted->resident ? wanted->resident : loader->on_device.pairs;
  device_upload(device, target, 0, loader->on_host.pairs, bytes);
  *pairs = target;
  return NULL;
}

void loader_close(Loader *loader) {
  arena_free(&loader->device_memory);
  arena_free(&loader->memory);
}
