// An arena owns allocations and frees them together. A function that makes something takes the arena
// that is to own it; structs only point into arenas. One thread uses an arena at a time.
//
// A refused allocation returns NULL and is remembered, so one arena_status checks a run of them.
#pragma once

#include "core/basics.h"
#include "core/status.h"

typedef struct Arena {
  struct Device *device;  // Where the memory lies; NULL for the host.
  struct Allocation *allocations;
  size_t refused_bytes;
} Arena;

// Frees an arena when its variable goes out of scope: SCOPED Arena scratch = {0};
#define SCOPED __attribute__((cleanup(arena_free)))

// Zeroed, and aligned to a cache line.
void *arena_allocate(Arena *arena, int64_t count, size_t unit);
#define NEW(arena, type, count) ((type *)arena_allocate(arena, count, sizeof(type)))

// On the host: moves the first `kept` elements to an allocation of `count`.
void *arena_resize(Arena *arena, void *old, int64_t kept, int64_t count, size_t unit);
__attribute__((format(printf, 2, 3))) char *arena_format(Arena *arena, const char *format, ...);

Status arena_status(const Arena *arena);

// Frees one allocation early. A pointer that the arena does not own is left alone.
void arena_release(Arena *arena, const void *pointer);
void arena_free(Arena *arena);

// The allocator behind host arenas and the CPU back end.
void *host_allocate(size_t bytes);
void host_release(void *pointer, size_t bytes);
