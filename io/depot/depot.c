#include "io/depot/depot.h"

#include <fcntl.h>
#include <unistd.h>

#include "io/depot/scratch.h"

enum { PAGE_BYTES = 4096 };

void depot_close(Depot *depot) {
  if (depot->has_file) close(depot->descriptor);
  depot->has_file = false;
}

int64_t depot_reserve(Depot *depot, int64_t bytes) {
  int64_t place = depot->size;
  depot->size += round_up(bytes, PAGE_BYTES);
  return place;
}

Status depot_write(Depot *depot, int64_t place, const void *bytes, int64_t count) {
  if (!depot->has_file) TRY(scratch_open(depot->folder, &depot->descriptor));
  depot->has_file = true;
  return scratch_write_at(depot->descriptor, depot->folder, bytes, place, count);
}

Status depot_read(const Depot *depot, int64_t place, void *bytes, int64_t count) {
  return file_read_at(depot->descriptor, depot->folder, bytes, place, count);
}

void depot_expect(const Depot *depot, int64_t place, int64_t count) {
  if (depot->has_file && count) posix_fadvise(depot->descriptor, place, count, POSIX_FADV_WILLNEED);
}

// Where a file system cannot make holes, the space comes back when the run ends.
static void punch(const Depot *depot, int64_t place, int64_t count) {
  if (depot->has_file && count)
    fallocate(depot->descriptor, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, place, count);
}

void depot_shrink(Depot *depot, int64_t size) {
  punch(depot, size, depot->size - size);
  depot->size = size;
}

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
    punch(rack->depot, rack->places[array], round_up(rack->capacity * rack_unit(array), PAGE_BYTES));
  rack->places[array] = NO_PLACE;
}

void rack_release(Rack *rack) {
  for (RackArray array = 0; array < RACK_ARRAYS; array++) rack_drop(rack, array);
}
