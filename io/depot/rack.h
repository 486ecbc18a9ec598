// Room in a depot for the arrays of some entries.
#pragma once

#include "io/depot/depot.h"

typedef enum { RACK_ROWS, RACK_COLUMNS, RACK_VALUES, RACK_TIMES, RACK_ARRAYS } RackArray;
enum { NO_PLACE = -1 };

typedef struct Rack {
  Depot *depot;
  int64_t capacity;
  int64_t places[RACK_ARRAYS];
} Rack;

static inline int64_t rack_unit(RackArray array) { return array == RACK_TIMES ? 8 : 4; }
static inline int64_t rack_place(const Rack *rack, RackArray array, int64_t at) {
  return rack->places[array] + at * rack_unit(array);
}

// For the arrays that `like` has.
Rack rack_make(Depot *depot, int64_t capacity, const Entries *like);
// Writes the arrays that both have: `count` of the entries from `first` on, to the rack's from `at` on.
Status rack_write(const Rack *rack, int64_t at, const Entries *entries, int64_t first, int64_t count);
Status rack_read(const Rack *rack, int64_t at, int64_t count, Arena *arena, Entries *entries);
// Returns the disk's space early.
void rack_drop(Rack *rack, RackArray array);
void rack_release(Rack *rack);
