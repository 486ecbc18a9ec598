#include "io/depot/rack.h"

static void *array_of(const Entries *entries, RackArray array) {
  void *arrays[RACK_ARRAYS] = {entries->rows, entries->columns, entries->values, entries->times};
  return arrays[array];
}

Rack rack_make(Depot *depot, int64_t capacity, const Entries *like) {
  Rack rack = {depot, .capacity = capacity};
  for (RackArray array = 0; array < RACK_ARRAYS; array++)
    rack.places[array] = array_of(like, array) ? depot_reserve(depot, capacity * rack_unit(array)) : NO_PLACE;
  return rack;
}

Status rack_write(const Rack *rack, int64_t at, const Entries *entries, int64_t first, int64_t count) {
  for (RackArray array = 0; array < RACK_ARRAYS; array++) {
    const char *bytes = array_of(entries, array);
    if (bytes && rack->places[array] != NO_PLACE)
      TRY(depot_write(rack->depot, rack_place(rack, array, at), bytes + first * rack_unit(array),
                      count * rack_unit(array)));
  }
  return NULL;
}

Status rack_read(const Rack *rack, int64_t at, int64_t count, Arena *arena, Entries *entries) {
  void *arrays[RACK_ARRAYS] = {0};
  for (RackArray array = 0; array < RACK_ARRAYS; array++) {
    if (rack->places[array] == NO_PLACE) continue;
    arrays[array] = arena_allocate(arena, count, rack_unit(array));
    TRY(arena_status(arena));
    TRY(depot_read(rack->depot, rack_place(rack, array, at), arrays[array], count * rack_unit(array)));
  }
  *entries =
      (Entries){count, arrays[RACK_ROWS], arrays[RACK_COLUMNS], arrays[RACK_VALUES], arrays[RACK_TIMES]};
  return NULL;
}

void rack_drop(Rack *rack, RackArray array) {
  if (rack->places[array] != NO_PLACE)
    depot_release(rack->depot, rack->places[array], rack->capacity * rack_unit(array));
  rack->places[array] = NO_PLACE;
}

void rack_release(Rack *rack) {
  for (RackArray array = 0; array < RACK_ARRAYS; array++) rack_drop(rack, array);
}
