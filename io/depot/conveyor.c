#include "io/depot/conveyor.h"

#include <string.h>

Conveyor conveyor_make(Device *device, Depot *depot, int64_t block_entries) {
  return (Conveyor){device, depot, depot ? block_entries : INT64_MAX, .device_memory = {.device = device}};
}

void conveyor_close(Conveyor *conveyor) {
  arena_free(&conveyor->device_memory);
  arena_free(&conveyor->memory);
}

void conveyor_refer(Load *load, void *pointer, int64_t place, int64_t bytes) {
  load->arrays[load->count].pointer = pointer;
  load->arrays[load->count].place = place;
  load->arrays[load->count++].bytes = bytes;
}

Status conveyor_put(Conveyor *conveyor, Arena *arena, Load *load, void *pointer, const void *host,
                    int64_t bytes) {
  if (!conveyor->depot) {
    memcpy(pointer, &(void *){device_view(arena, host, bytes, 1)}, sizeof host);
    return arena_status(arena);
  }
  int64_t place = depot_reserve(conveyor->depot, bytes);
  conveyor_refer(load, pointer, place, bytes);
  return depot_write(conveyor->depot, place, host, bytes);
}

// The CPU is done with a load before the next is brought, so one slot serves it, and is read into directly.
static Status make_room(Conveyor *conveyor, int64_t bytes) {
  if (conveyor->slots[0] && bytes <= conveyor->slot_bytes) return NULL;
  bool is_gpu = device_is_gpu(conveyor->device);
  TRY(device_finish(conveyor->device));
  conveyor_close(conveyor);
  conveyor->slot_bytes = bytes + bytes / 8;
  conveyor->slots[0] = NEW(&conveyor->device_memory, char, conveyor->slot_bytes);
  conveyor->slots[1] =
      is_gpu ? NEW(&conveyor->device_memory, char, conveyor->slot_bytes) : conveyor->slots[0];
  conveyor->stage = is_gpu ? NEW(&conveyor->memory, char, conveyor->slot_bytes) : conveyor->slots[0];
  TRY(status_first(arena_status(&conveyor->device_memory), arena_status(&conveyor->memory)));
  return device_finish(conveyor->device);
}

Status conveyor_bring(Conveyor *conveyor, const Load *load, const Load *next) {
  if (!conveyor->depot) return NULL;
  size_t bytes = 0, starts[LOAD_ARRAYS] = {0};
  for (int i = 0; i < load->count; i++) starts[i] = workspace_part(&bytes, load->arrays[i].bytes);
  TRY(make_room(conveyor, (int64_t)bytes));
  char *slot = conveyor->slots[conveyor->turn = !conveyor->turn];
  for (int i = 0; i < load->count; i++) {
    TRY(depot_read(conveyor->depot, load->arrays[i].place, conveyor->stage + starts[i],
                   load->arrays[i].bytes));
    memcpy(load->arrays[i].pointer, &(void *){slot + starts[i]}, sizeof slot);
  }
  for (int i = 0; next && i < next->count; i++)
    depot_expect(conveyor->depot, next->arrays[i].place, next->arrays[i].bytes);
  if (slot == conveyor->stage) return NULL;
  device_upload_aside(conveyor->device, slot, 0, conveyor->stage, bytes);
  // The other slot is free once the work on it is done.
  return device_finish(conveyor->device);
}

Status conveyor_keep(Conveyor *conveyor, const Load *load) {
  if (!conveyor->depot) return NULL;
  const char *slot = conveyor->slots[conveyor->turn];
  if (slot != conveyor->stage)
    TRY(device_download(conveyor->device, conveyor->stage, slot, 0, load->arrays[0].bytes));
  return depot_write(conveyor->depot, load->arrays[0].place, conveyor->stage, load->arrays[0].bytes);
}
