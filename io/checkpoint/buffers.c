#include "io/checkpoint/buffers.h"

enum { PIECE_BYTES = 16 << 20 };

static int64_t row_bytes(const Slab *slab) {
  return larger(1, slab->width) * (int64_t)stored_bytes(slab->type);
}

Status buffer_store(Store *store, Arena *arena, Device *device, const char *name, Slab slab) {
  if (device_is_gpu(device)) {
    void *host = arena_allocate(arena, slab.count, row_bytes(&slab));
    TRY(arena_status(arena));
    TRY(device_download(device, host, slab.values, 0, slab.count * row_bytes(&slab)));
    slab.values = host;
  }
  store_array(store, name, slab);
  return NULL;
}

Status buffer_recall(const Source *source, Device *device, const char *name, Slab slab) {
  int64_t batch = divide_up(PIECE_BYTES, row_bytes(&slab));
  for (int64_t done = 0; done < slab.count; done += batch) {
    SCOPED Arena scratch = {0};
    Slab piece = {slab.type, slab.rows, slab.width, slab.first + done,
                  .count = smaller(batch, slab.count - done)};
    TRY(source_read(source, &scratch, name, &piece));
    device_upload(device, slab.values, done * row_bytes(&slab), piece.values, piece.count * row_bytes(&slab));
  }
  return NULL;
}
