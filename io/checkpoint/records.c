#include "io/checkpoint/records.h"

Status records_store(Store *store, Arena *arena, const char *name, const void *records, int64_t count,
                     size_t unit) {
  Comm *comm = store->comm;
  int64_t bytes = count * (int64_t)unit, *starts = NEW(arena, int64_t, comm->size + 1);
  char *copy = NEW(arena, char, bytes);
  TRY(arena_status(arena));
  if (bytes) memcpy(copy, records, bytes);
  TRY(comm_starts(comm, bytes, starts));
  store_array(store, name, (Slab){STORED_BYTE, starts[comm->size], 0, starts[comm->rank], bytes, copy});
  return NULL;
}

Status records_store_once(Store *store, Arena *arena, const char *name, const void *records, int64_t count,
                          size_t unit) {
  return records_store(store, arena, name, records, store->comm->rank == 0 ? count : 0, unit);
}

const Source *checkpoint_holding(const Checkpoint *checkpoint, const char *name) {
  const Source *source = &checkpoint->source;
  return checkpoint->is_resumed && source->path && source_has(source, name) ? source : NULL;
}

Status records_recall(const Source *source, Arena *arena, const char *name, void *records, int64_t *count,
                      size_t unit) {
  Span stored;
  TRY(source_read_bytes(source, arena, name, &stored));
  *(const void **)records = stored.bytes;
  *count = (int64_t)(stored.length / unit);
  return NULL;
}

Status record_recall(const Source *source, const char *name, void *record, size_t bytes) {
  return source_read_into(source, name, STORED_BYTE, record, (int64_t)bytes);
}
