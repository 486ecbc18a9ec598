#include "core/arena.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "core/device.h"

enum { CACHE_LINE = 64, HUGE_PAGE = 2 << 20 };

typedef struct Allocation {
  struct Allocation *next;
  void *pointer;
  size_t bytes;
} Allocation;

// Large blocks are mapped: the threads that fill them zero them, and huge pages spare most faults.
void *host_allocate(size_t bytes) {
  void *pointer = NULL;
  if (bytes < HUGE_PAGE)
    return posix_memalign(&pointer, CACHE_LINE, bytes) ? NULL : memset(pointer, 0, bytes);
  pointer = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pointer == MAP_FAILED) return NULL;
  madvise(pointer, bytes, MADV_HUGEPAGE);
  return pointer;
}

void host_release(void *pointer, size_t bytes) {
  if (bytes < HUGE_PAGE)
    free(pointer);
  else
    munmap(pointer, bytes);
}

void *arena_allocate(Arena *arena, int64_t count, size_t unit) {
  size_t bytes = 0;
  if (count < 0 || __builtin_mul_overflow((size_t)count, unit, &bytes)) bytes = SIZE_MAX;
  if (bytes == 0) bytes = 1;
  Allocation *allocation = malloc(sizeof *allocation);
  void *pointer = NULL;
  if (allocation) pointer = arena->device ? device_allocate(arena->device, bytes) : host_allocate(bytes);
  if (!pointer) {
    free(allocation);
    arena->refused_bytes = bytes;
    return NULL;
  }
  *allocation = (Allocation){arena->allocations, pointer, bytes};
  arena->allocations = allocation;
  return pointer;
}

void *arena_resize(Arena *arena, void *old, int64_t kept, int64_t count, size_t unit) {
  void *moved = arena_allocate(arena, count, unit);
  if (moved && kept > 0) memcpy(moved, old, kept * unit);
  arena_release(arena, old);
  return moved;  // NOLINT(clang-analyzer-unix.Malloc): `old` is live, so it cannot equal `moved`.
}

char *arena_format(Arena *arena, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  int length = vsnprintf(NULL, 0, format, arguments);
  va_end(arguments);
  char *text = NEW(arena, char, length + 1);
  va_start(arguments, format);
  if (text) vsnprintf(text, length + 1, format, arguments);
  va_end(arguments);
  return text;
}

Status arena_status(const Arena *arena) {
  if (!arena->refused_bytes) return NULL;
  if (arena->device && arena->device->fault) return device_finish(arena->device);
  return FAIL("out of %s memory: no room for another %.1f MB",
              arena->device && device_is_gpu(arena->device) ? "device" : "host",
              (double)arena->refused_bytes / 1e6);
}

static void release_at(Arena *arena, Allocation **link) {
  Allocation *allocation = *link;
  *link = allocation->next;
  if (arena->device)
    device_release(arena->device, allocation->pointer, allocation->bytes);
  else
    host_release(allocation->pointer, allocation->bytes);
  free(allocation);
}

void arena_release(Arena *arena, const void *pointer) {
  Allocation **link = &arena->allocations;
  while (*link && (*link)->pointer != pointer) link = &(*link)->next;
  if (*link) release_at(arena, link);
}

void arena_free(Arena *arena) {
  while (arena->allocations) release_at(arena, &arena->allocations);
}
