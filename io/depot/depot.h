// Where the entries of sparse matrices wait when they outgrow memory: one scratch file for each rank.
#pragma once

#include "core/sparse.h"

typedef struct Depot {
  int64_t room;  // The most entries that a rank may hold at once. Alike on all ranks.
  const char *folder;
  int64_t size;
  int descriptor;
  bool has_file;
} Depot;

// What an entry takes on the host and the device together, at the worst stage of its way.
enum { DEPOT_ENTRY_BYTES = 64 };

void depot_close(Depot *depot);

// Sets bytes aside, and returns their place in the file.
int64_t depot_reserve(Depot *depot, int64_t bytes);
Status depot_write(Depot *depot, int64_t place, const void *bytes, int64_t count);
Status depot_read(const Depot *depot, int64_t place, void *bytes, int64_t count);
// Has the disk start on what is read next.
void depot_expect(const Depot *depot, int64_t place, int64_t count);
// Gives up all that was reserved since the depot had this size.
void depot_shrink(Depot *depot, int64_t size);

// Room in a depot for the arrays of some entries.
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
