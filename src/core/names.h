// The names of rows or columns, by number.
#pragma once

#include <string.h>

#include "core/arena.h"

enum { NAME_BYTES_LIMIT = 4096 };

typedef struct {
  int32_t count;
  int64_t *offsets;  // count + 1, into `bytes`.
  char *bytes;       // Each name ends in a NUL.
} Names;

static inline const char *name_text(const Names *names, int64_t number) {
  return names->bytes + names->offsets[number];
}

static inline Span name_span(const Names *names, int64_t number) {
  return (Span){name_text(names, number), (size_t)(names->offsets[number + 1] - names->offsets[number] - 1)};
}

static inline Span span_of(const char *text) { return (Span){text, strlen(text)}; }

static inline bool spans_equal(Span a, Span b) {
  return a.length == b.length && (a.length == 0 || memcmp(a.bytes, b.bytes, a.length) == 0);
}

Status names_from_spans(Arena *arena, const Span *spans, int64_t count, Names *names);

// Keeps the names whose weight is not zero.
Status names_select(Arena *arena, const Names *names, const int64_t *weights, Names *kept);

// numbers[i] is the place of `names`' i-th in `known`. The others get known->count and up, one each.
Status names_match(Arena *arena, const Names *names, const Names *known, int32_t **numbers);

// All the names of both, in the order that a NameTable gives.
Status names_unite(Arena *arena, const Names *first, const Names *second, Names *both);
