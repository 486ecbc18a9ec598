// A thread's stack of working memory. Blocks are kept when the stack falls back to a mark.
#pragma once

#include "core/arena.h"

typedef struct ScratchBlock {
  _Alignas(64) struct ScratchBlock *next;
  char *end;
} ScratchBlock;

typedef struct {
  ScratchBlock *block;
  char *free;
} Mark;

typedef struct {
  Mark top;
  ScratchBlock *first;
  int64_t held, limit;  // Bytes. Only scratch_affords minds the limit.
  Arena memory;
} Scratch;

// Not zeroed, and aligned to a cache line. NULL if there is no room, which the arena remembers.
static inline void *scratch_take(Scratch *scratch, int64_t bytes) {
  enum { LEAST_BLOCK = 32 << 10 };
  Mark *top = &scratch->top;
  bytes = (bytes + 63) & -64;
  if (!top->block || top->block->end - top->free < bytes) {
    ScratchBlock **link = top->block ? &top->block->next : &scratch->first;
    if (!*link || (*link)->end - (char *)(*link + 1) < bytes) {
      int64_t size = LEAST_BLOCK + 2 * bytes;
      ScratchBlock *block = arena_allocate(&scratch->memory, size, 1);
      if (!block) return NULL;
      scratch->held += size - (*link ? (*link)->end - (char *)*link : 0);
      *block = (ScratchBlock){*link ? (*link)->next : NULL, (char *)block + size};
      arena_release(&scratch->memory, *link);
      *link = block;
    }
    *top = (Mark){*link, (char *)(*link + 1)};
  }
  top->free += bytes;
  return top->free - bytes;
}

// For what is only a short cut.
static inline bool scratch_affords(const Scratch *scratch, int64_t bytes) {
  enum { TRIFLE = 4 << 10 };
  return bytes <= TRIFLE || scratch->held + 2 * bytes <= scratch->limit;
}

// Empties the stack. Blocks that leave little to afford are given back.
static inline void scratch_reset(Scratch *scratch) {
  scratch->top = (Mark){0};
  if (scratch->held <= scratch->limit / 2) return;
  for (ScratchBlock *block; (block = scratch->first); arena_release(&scratch->memory, block))
    scratch->first = block->next;
  scratch->held = 0;
}

#define TAKE(scratch, type, count) ((type *)scratch_take(scratch, (int64_t)(count) * (int64_t)sizeof(type)))
