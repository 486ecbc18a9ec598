#include "text/vectors/update.h"

#include <stdlib.h>

enum { ABSENT = -1 };

typedef struct {
  Span word;
  int64_t count;
  int32_t earlier, later;  // Its rows, or ABSENT.
} United;

static int by_count(const void *first, const void *second) {
  const United *a = first, *b = second;
  return a->count != b->count ? (a->count < b->count) - (a->count > b->count)
                              : strcmp(a->word.bytes, b->word.bytes);
}

static Status unite(Arena *arena, const WordVectors *earlier, const WordVectors *later, United **united,
                    int64_t *count) {
  int32_t *numbers = NULL;
  United *all = *united = NEW(arena, United, (int64_t)earlier->words.count + later->words.count);
  TRY(names_match(arena, &later->words, &earlier->words, &numbers));
  bool is_counted = earlier->counts && later->counts;
  for (*count = 0; *count < earlier->words.count; ++*count)
    all[*count] = (United){name_span(&earlier->words, *count), is_counted ? earlier->counts[*count] : 0,
                           (int32_t)*count, ABSENT};
  for (int32_t i = 0; i < later->words.count; i++) {
    if (numbers[i] == *count) all[(*count)++] = (United){name_span(&later->words, i), 0, ABSENT, ABSENT};
    all[numbers[i]].later = i;
    if (is_counted && __builtin_add_overflow(all[numbers[i]].count, later->counts[i], &all[numbers[i]].count))
      return REFUSE("the count of \"%s\" is too large", name_text(&later->words, i));
  }
  if (is_counted) qsort(all, *count, sizeof *all, by_count);
  return NULL;
}

static Status gather(Comm *comm, Arena *arena, const WordVectors *vectors, const float **all) {
  *all = vectors->values;
  if (comm->size == 1) return NULL;
  const int64_t width = vectors->width;
  int64_t *bounds = NEW(arena, int64_t, comm->size + 1);
  float *values = NEW(arena, float, vectors->words.count *width);
  TRY(arena_status(arena));
  TRY(comm_starts(comm, vectors->count, bounds));
  memcpy(values + vectors->first * width, vectors->values, vectors->count * width * sizeof(float));
  *all = values;
  return comm_share(comm, values, bounds, width * sizeof(float));
}

Status vectors_add_earlier(Comm *comm, Arena *arena, const WordVectors *earlier, WordVectors *vectors) {
  SCOPED Arena scratch = {0};
  United *united = NULL;
  const float *later = NULL;
  int64_t words = 0, width = vectors->width;
  TRY(unite(&scratch, earlier, vectors, &united, &words));
  TRY(gather(comm, &scratch, vectors, &later));
  int64_t first = share_start(words, comm->size, comm->rank),
          end = share_start(words, comm->size, comm->rank + 1);
  WordVectors sums = {.counts = earlier->counts && vectors->counts ? NEW(arena, int64_t, words) : NULL,
                      (int)width,
                      (int32_t)first,
                      (int32_t)(end - first),
                      NEW(arena, float, (end - first) * width)};
  Span *spans = NEW(&scratch, Span, words);
  TRY(arena_status(&scratch));
  for (int64_t i = 0; i < words; i++) spans[i] = united[i].word;
  TRY(names_from_spans(arena, spans, words, &sums.words));
  for (int64_t i = 0; i < words && sums.counts; i++) sums.counts[i] = united[i].count;
#pragma omp parallel for
  for (int64_t i = first; i < end; i++)
    for (int64_t k = 0; k < width; k++)
      sums.values[(i - first) * width + k] =
          (united[i].earlier == ABSENT ? 0 : earlier->values[united[i].earlier * width + k]) +
          (united[i].later == ABSENT ? 0 : later[united[i].later * width + k]);
  arena_release(arena, vectors->values);
  *vectors = sums;
  return NULL;
}
