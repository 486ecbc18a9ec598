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
void depot_release(const Depot *depot, int64_t place, int64_t count) {
  if (depot->has_file && count)
    fallocate(depot->descriptor, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, place,
              round_up(count, PAGE_BYTES));
}

void depot_shrink(Depot *depot, int64_t size) {
  depot_release(depot, size, depot->size - size);
  depot->size = size;
}
