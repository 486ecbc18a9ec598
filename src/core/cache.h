// Files that only save time, in $XDG_CACHE_HOME/lode or ~/.cache/lode. Any number of processes may share
// them.
#pragma once

#include <limits.h>

#include "core/basics.h"

typedef struct {
  char path[PATH_MAX];  // Empty if the user has no such folder.
} CacheFile;

// The file that belongs to all these texts together.
CacheFile cache_file(const char *const *keys, int count, const char *extension);

// The caller frees the contents, which end in an extra NUL. NULL if the file is missing or damaged.
char *cache_read(const CacheFile *file, size_t *bytes);
// Replaces the file in one step. After a failure, errno has the cause.
bool cache_write(const CacheFile *file, Span contents);

// Waits for any other process that is making the file. Where there are no locks, both just do the work.
int cache_lock(const CacheFile *file);
void cache_unlock(int lock);
