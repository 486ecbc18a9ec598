#include "io/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/parallel_copy.h"

enum { PAGE_BYTES = 64 << 20, READ_BYTES = 512 << 10 };

static int open_nameless(const char *folder) {
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/lode-XXXXXX", folder);
  int descriptor = mkostemp(path, O_CLOEXEC);
  if (descriptor >= 0) unlink(path);
  return descriptor;
}

static Status cannot_write(const char *folder, int exit_code) {
  return failure(exit_code, "cannot write scratch files in %s: %s; name another folder with --scratch",
                 folder, strerror(errno));
}

Status spool_check_folder(const char *folder) {
  int descriptor = open_nameless(folder);
  if (descriptor < 0) return cannot_write(folder, EXIT_BAD_INPUT);
  close(descriptor);
  return NULL;
}

Spool spool_make(const char *folder, int64_t memory_bytes) {
  int64_t pages = divide_up(memory_bytes, PAGE_BYTES);
  return (Spool){.folder = folder, .page_bytes = pages ? memory_bytes / pages : 1, .page_limit = pages};
}

static int64_t memory_room(const Spool *spool) { return spool->page_bytes * spool->page_limit; }

int64_t spool_spilled(const Spool *spool) { return larger(0, spool->size - memory_room(spool)); }

void spool_clear(Spool *spool) {
  if (spool->has_file) close(spool->descriptor);
  arena_free(&spool->memory);
  *spool = (Spool){.folder = spool->folder, .page_bytes = spool->page_bytes, .page_limit = spool->page_limit};
}

static Status append_to_memory(Spool *spool, const char *bytes, int64_t count, int64_t *taken) {
  int64_t page = spool->size / spool->page_bytes, at = spool->size % spool->page_bytes;
  if (at == 0) {
    spool->pages = arena_resize(&spool->memory, spool->pages, page, page + 1, sizeof *spool->pages);
    TRY(arena_status(&spool->memory));
    spool->pages[page] = NEW(&spool->memory, char, spool->page_bytes);
    TRY(arena_status(&spool->memory));
  }
  *taken = smaller(count, spool->page_bytes - at);
  parallel_copy(spool->pages[page] + at, bytes, *taken);
  return NULL;
}

static int64_t file_start(const Spool *spool) { return spool->path ? 0 : memory_room(spool); }

static Status write_to_file(Spool *spool, const char *bytes, int64_t offset, int64_t count, int64_t *taken) {
  if (!spool->has_file)
    spool->descriptor =
        spool->path ? open(spool->path, O_RDWR | O_CREAT | O_CLOEXEC, 0666) : open_nameless(spool->folder);
  spool->has_file = spool->descriptor >= 0;
  *taken = spool->has_file ? pwrite(spool->descriptor, bytes, count, offset - file_start(spool)) : -1;
  if (*taken >= 0) return NULL;
  return spool->path ? FAIL("cannot write %s: %s", spool->path, strerror(errno))
                     : cannot_write(spool->folder, EXIT_FAILED);
}

static Status append_to_file(Spool *spool, const char *bytes, int64_t count, int64_t *taken) {
  // A file that has been whole once never has a gap again.
  if (spool->flushed) TRY(spool_flush(spool));
  return write_to_file(spool, bytes, spool->size, count, taken);
}

Status spool_flush(Spool *spool) {
  for (int64_t end = smaller(spool->size, memory_room(spool)), taken = 0; spool->flushed < end;
       spool->flushed += taken) {
    int64_t at = spool->flushed % spool->page_bytes;
    TRY(write_to_file(spool, spool->pages[spool->flushed / spool->page_bytes] + at, spool->flushed,
                      smaller(end - spool->flushed, spool->page_bytes - at), &taken));
  }
  return NULL;
}

Status spool_append(Spool *spool, const void *bytes, int64_t count) {
  for (int64_t done = 0, taken = 0; done < count; done += taken, spool->size += taken)
    TRY((spool->size < memory_room(spool) ? append_to_memory : append_to_file)(
        spool, (const char *)bytes + done, count - done, &taken));
  return NULL;
}

Status spool_read(const Spool *spool, void *bytes, int64_t offset, int64_t count) {
  char *to = bytes;
  while (count > 0 && offset < memory_room(spool)) {
    int64_t at = offset % spool->page_bytes, piece = smaller(count, spool->page_bytes - at);
    parallel_copy(to, spool->pages[offset / spool->page_bytes] + at, piece);
    to += piece;
    offset += piece;
    count -= piece;
  }
  return file_read_at(spool->descriptor, spool->folder, to, offset - file_start(spool), count);
}

void spool_drop(Spool *spool, int64_t end) {
  for (; spool->dropped_pages < smaller(end / spool->page_bytes, spool->page_limit); spool->dropped_pages++)
    arena_release(&spool->memory, spool->pages[spool->dropped_pages]);
}

Status file_read_at(int descriptor, const char *name, void *bytes, int64_t offset, int64_t count) {
  enum { SHRANK = INT_MAX };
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
