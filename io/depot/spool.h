// Bytes that are put aside for later: in memory up to a limit, and beyond it in one scratch file.
// The file has no name, so it goes with the process, however that ends, unless it is given one.
#pragma once

#include "core/arena.h"
#include "io/depot/scratch.h"

typedef struct {
  const char *folder;
  int64_t page_bytes, page_limit;
  int64_t size, dropped_pages;
  char **pages;
  Arena memory;
  int descriptor;
  bool has_file;
  const char *path;  // May be set while the spool is empty. That file has room for all the bytes.
  int64_t flushed;
} Spool;

Spool spool_make(const char *folder, int64_t memory_bytes);
// Leaves the spool empty, and ready for use.
void spool_clear(Spool *spool);

Status spool_append(Spool *spool, const void *bytes, int64_t count);
// Several threads may read at once.
Status spool_read(const Spool *spool, void *bytes, int64_t offset, int64_t count);

// Completes the file at `path` with the bytes in memory, none of which may have been dropped.
Status spool_flush(Spool *spool);

// Frees the memory that holds nothing from `end` on.
void spool_drop(Spool *spool, int64_t end);

// How many of the bytes are in the file.
int64_t spool_spilled(const Spool *spool);
