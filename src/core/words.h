// A growing array of 32-bit words on the host, for records of varying length.
#pragma once

#include <string.h>

#include "core/arena.h"

typedef struct {
  Arena memory;
  int32_t *at;
  int64_t length, capacity;
} Words;

static inline void words_free(Words *words) { arena_free(&words->memory); }
#define SCOPED_WORDS __attribute__((cleanup(words_free)))

// Room for `more` words past the end, which may move the array. NULL, for good, once memory is refused.
static inline int32_t *words_reserve(Words *words, int64_t more) {
  if (words->memory.refused_bytes) return NULL;
  if (!words->at || words->length + more > words->capacity) {
    words->capacity = larger(words->length + more, 2 * words->capacity + 256);
    words->at = arena_resize(&words->memory, words->at, words->length, words->capacity, sizeof(int32_t));
  }
  return words->at ? words->at + words->length : NULL;
}

static inline int32_t *words_extend(Words *words, int64_t more) {
  int32_t *added = words_reserve(words, more);
  if (added) words->length += more;
  return added;
}

static inline void words_append(Words *words, const void *from, int64_t count) {
  int32_t *added = words_extend(words, count);
  if (added && count) memcpy(added, from, count * sizeof(int32_t));
}
