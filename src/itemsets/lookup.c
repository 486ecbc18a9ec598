#include "itemsets/lookup.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "io/spill.h"

static size_t bytes_of(const Lookup *lookup, int size) {
  return lookup->by_size[size].count * (size + 1) * sizeof(int32_t);
}

static Status take(void *context, Find **finds, int64_t count) {
  Lookup *lookup = context;
  for (int64_t i = 0; i < count; i++) {
    struct LookupFile *sized = &lookup->by_size[finds[i]->size];
    if (!sized->file) TRY(spill_open(&sized->file));
    TRY(spill_write(sized->file, &finds[i]->count, sizeof(int32_t)));
    TRY(spill_write(sized->file, finds[i]->items, finds[i]->size * sizeof(int32_t)));
    sized->count++;
  }
  return NULL;
}

Sink lookup_sink(Lookup *lookup) { return (Sink){take, lookup}; }

Status lookup_map(Lookup *lookup) {
  for (int size = 0; size < LOOKUP_SIZES; size++) {
    struct LookupFile *sized = &lookup->by_size[size];
    if (!sized->file) continue;
    TRY(spill_rewind(sized->file));
    void *records = mmap(NULL, bytes_of(lookup, size), PROT_READ, MAP_SHARED, fileno(sized->file), 0);
    if (records == MAP_FAILED) return FAIL("cannot map a temporary file: %s", strerror(errno));
    sized->records = records;
  }
  return NULL;
}

int32_t lookup_count(const Lookup *lookup, const int32_t *items, int32_t size) {
  const int32_t *low = lookup->by_size[size].records;
  for (int64_t count = lookup->by_size[size].count; count > 1; count -= count / 2) {
    const int32_t *middle = low + count / 2 * (size + 1);
    int32_t at = size - 1;
    while (at > 0 && middle[1 + at] == items[at]) at--;
    if (middle[1 + at] <= items[at]) low = middle;
  }
  return *low;
}

void lookup_trim(const Lookup *lookup, int64_t memory) {
  for (int size = 0; size < LOOKUP_SIZES; size++)
    if (lookup->by_size[size].records && (memory -= (int64_t)bytes_of(lookup, size)) < 0)
      madvise(lookup->by_size[size].records, bytes_of(lookup, size), MADV_DONTNEED);
}

void lookup_free(Lookup *lookup) {
  for (int size = 0; size < LOOKUP_SIZES; size++) {
    if (lookup->by_size[size].records) munmap(lookup->by_size[size].records, bytes_of(lookup, size));
    if (lookup->by_size[size].file) fclose(lookup->by_size[size].file);
  }
}
