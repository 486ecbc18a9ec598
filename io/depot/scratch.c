#include "io/depot/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const char *scratch_default_folder(void) {
  const char *chosen = getenv("TMPDIR");
  return chosen && *chosen ? chosen : P_tmpdir;
}

static Status scratch_failure(const char *folder) {
  return FAIL("cannot write scratch files in %s: %s; name another folder with --scratch", folder,
              strerror(errno));
}

Status scratch_open(const char *folder, int *descriptor) {
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/lode-XXXXXX", folder);
  if ((*descriptor = mkostemp(path, O_CLOEXEC)) < 0) return scratch_failure(folder);
  unlink(path);
  return NULL;
}

Status scratch_check_folder(const char *folder) {
  int descriptor = -1;
  Status status = scratch_open(folder, &descriptor);
  if (status) return status_first(REFUSE("%s", status->message), status);
  close(descriptor);
  return NULL;
}

Status scratch_write_at(int descriptor, const char *folder, const void *bytes, int64_t offset,
                        int64_t count) {
  for (int64_t done = 0, written = 0; done < count; done += written)
    if ((written = pwrite(descriptor, (const char *)bytes + done, count - done, offset + done)) < 0)
      return scratch_failure(folder);
  return NULL;
}

Status file_read_at(int descriptor, const char *name, void *bytes, int64_t offset, int64_t count) {
  enum { READ_BYTES = 512 << 10, SHRANK = INT_MAX };
  int fault = 0;
#pragma omp parallel for schedule(dynamic) reduction(max : fault) if (count > 2 * READ_BYTES)
  for (int64_t first = 0; first < count; first += READ_BYTES)
    for (int64_t at = first, end = smaller(count, first + READ_BYTES); at < end && fault <= 0;) {
      ssize_t got = pread(descriptor, (char *)bytes + at, end - at, offset + at);
      if (got <= 0) fault = got < 0 ? errno : SHRANK;
      at += got;
    }
  if (!fault) return NULL;
  return FAIL("%s: %s", name, fault == SHRANK ? "the file shrank while it was being read" : strerror(fault));
}
