#include "io/spill.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *folder(void) {
  const char *chosen = getenv("TMPDIR");
  return chosen && *chosen ? chosen : P_tmpdir;
}

static Status cannot(const char *verb) {
  return FAIL("cannot %s a temporary file in %s: %s; TMPDIR names another folder", verb, folder(),
              strerror(errno));
}

Status spill_open(FILE **file) {
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/lode-XXXXXX", folder());
  int descriptor = mkstemp(path);
  if (descriptor < 0) return cannot("create");
  unlink(path);
  if ((*file = fdopen(descriptor, "w+"))) return NULL;
  close(descriptor);
  return cannot("open");
}

Status spill_write(FILE *file, const void *bytes, size_t count) {
  return fwrite_unlocked(bytes, 1, count, file) == count ? NULL : cannot("write");
}

Status spill_rewind(FILE *file) {
  return fflush(file) == 0 && fseek(file, 0, SEEK_SET) == 0 ? NULL : cannot("write");
}

Status spill_read(FILE *file, void *bytes, size_t count) {
  return fread_unlocked(bytes, 1, count, file) == count ? NULL : cannot("read");
}
