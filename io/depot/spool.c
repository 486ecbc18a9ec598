#include "io/depot/spool.h"

#include <fcntl.h>

#include <unistd.h>

#include "core/parallel_copy.h"

enum { PAGE_BYTES = 64 << 20 };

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
  if (!spool->has_file && !spool->path) TRY(scratch_open(spool->folder, &spool->descriptor));
  if (!spool->has_file && spool->path)
    spool->descriptor = open(spool->path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  spool->has_file = spool->descriptor >= 0;
  *taken = count;
  if (!spool->path)
    return scratch_write_at(spool->descriptor, spool->folder, bytes, offset - file_start(spool), count);
  *taken = spool->has_file ? pwrite(spool->descriptor, bytes, count, offset) : -1;
  return *taken < 0 ? cannot_write(EXIT_FAILED, spool->path) : NULL;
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
