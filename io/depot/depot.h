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
// Gives up one reservation.
void depot_release(const Depot *depot, int64_t place, int64_t count);
// Gives up all that was reserved since the depot had this size.
void depot_shrink(Depot *depot, int64_t size);
