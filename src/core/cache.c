// A file's first line is the checksum of the rest, since a driver may crash on a damaged program.
#include "core/cache.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum { SEAL_BYTES = 17 };

typedef struct {
  char line[SEAL_BYTES + 1];
} Seal;

static Seal seal_of(Span contents) {
  Seal seal;
  snprintf(seal.line, sizeof seal.line, "%016" PRIx64 "\n",
           (uint64_t)XXH3_64bits(contents.bytes, contents.length));
  return seal;
}

CacheFile cache_file(const char *const *keys, int count, const char *extension) {
  uint64_t hash = 0;
  for (int i = 0; i < count; i++) hash = XXH3_64bits_withSeed(keys[i], strlen(keys[i]), hash);
  const char *chosen = getenv("XDG_CACHE_HOME"), *base = chosen && *chosen == '/' ? chosen : getenv("HOME");
  CacheFile file = {""};
  if (base && snprintf(file.path, sizeof file.path, "%s%s/lode/%016" PRIx64 "%s", base,
                       base == chosen ? "" : "/.cache", hash, extension) >= (int)sizeof file.path)
    *file.path = '\0';
  return file;
}

char *cache_read(const CacheFile *file, size_t *bytes) {
  FILE *stream = fopen(file->path, "rbe");
  if (!stream) return NULL;
  struct stat about;
  Seal seal = {""};
  char *contents = NULL;
  if (fstat(fileno(stream), &about) == 0 && fread(seal.line, SEAL_BYTES, 1, stream) == 1)
    contents = calloc(about.st_size, 1);
  if (contents) *bytes = fread(contents, 1, about.st_size - SEAL_BYTES, stream);
  fclose(stream);
  if (contents && strcmp(seal.line, seal_of((Span){contents, *bytes}).line) == 0) return contents;
  free(contents);
  return NULL;
}

typedef struct {
  char path[PATH_MAX + 16];
} Sibling;

// Makes the folders on the way to it, too.
static Sibling sibling_of(const CacheFile *file, const char *ending) {
  Sibling sibling = {""};
  if (*file->path) snprintf(sibling.path, sizeof sibling.path, "%s%s", file->path, ending);
  for (char *slash = sibling.path; (slash = strchr(slash + 1, '/')); *slash = '/') {
    *slash = '\0';
    mkdir(sibling.path, 0700);
  }
  return sibling;
}

bool cache_write(const CacheFile *file, Span contents) {
  Sibling draft = sibling_of(file, ".part-XXXXXX");
  int descriptor = mkostemp(draft.path, O_CLOEXEC);
  if (descriptor < 0) return false;
  errno = ENOSPC;  // A short write sets none.
  bool written = write(descriptor, seal_of(contents).line, SEAL_BYTES) == SEAL_BYTES &&
                 write(descriptor, contents.bytes, contents.length) == (ssize_t)contents.length;
  if (close(descriptor) == 0 && written && rename(draft.path, file->path) == 0) return true;
  unlink(draft.path);
  return false;
}

int cache_lock(const CacheFile *file) {
  int lock = open(sibling_of(file, ".lock").path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  if (lock >= 0) flock(lock, LOCK_EX);
  return lock;
}

void cache_unlock(int lock) {
  if (lock >= 0) close(lock);
}
