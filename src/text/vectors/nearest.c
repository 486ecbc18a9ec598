#include "text/vectors/nearest.h"

#include "core/placement.h"

double nearest_core_seconds(const WordVectors *vectors, int64_t queries) {
  return 0.03e-9 * (double)queries * vectors->count * vectors->width;
}

static double product_of(const WordVectors *vectors, int64_t first, int64_t second) {
  const float *a = vectors->values + first * vectors->width, *b = vectors->values + second * vectors->width;
  double sum = 0;
  for (int k = 0; k < vectors->width; k++) sum += (double)a[k] * b[k];
  return sum;
}

double cosine_of(const WordVectors *vectors, int32_t first, int32_t second) {
  double squares = product_of(vectors, first, first) * product_of(vectors, second, second);
  return squares > 0 ? product_of(vectors, first, second) / sqrt(squares) : 0;
}

static Status place(Arena *arena, const HostVectors *host, int width, Vectors *placed) {
  TRY(vectors_allocate(arena, PRECISION_SINGLE, host->count, width, placed));
  return vectors_upload(arena->device, PRECISION_SINGLE, placed, host);
}

static void combine(const WordVectors *vectors, const int32_t *words, int terms, float *sum) {
  for (int term = 0; term < terms; term++) {
    double square = product_of(vectors, words[term], words[term]);
    double scale = (square > 0 ? 1 / sqrt(square) : 0) * (terms == ANALOGY_TERMS && term == 0 ? -1 : 1);
    for (int k = 0; k < vectors->width; k++)
      sum[k] += (float)(scale * vectors->values[(int64_t)words[term] * vectors->width + k]);
  }
}

// The most words that the lookup takes for one.
static Status most_alike(const Lookup *lookup, Queries queries, int32_t *most) {
  SCOPED Arena scratch = {0};
  int32_t *sizes = NEW(&scratch, int32_t, lookup->words.count);
  TRY(arena_status(&scratch));
  for (int32_t word = 0; word < lookup->words.count; word++) sizes[lookup_first(lookup, word)]++;
  *most = 1;
  for (int64_t i = 0; i < queries.count * queries.terms; i++)
    *most = (int32_t)larger(*most, sizes[queries.words[i]]);
  return NULL;
}

static void keep_others(const Lookup *lookup, const int32_t *words, int terms, const Ranked *found,
                        int32_t found_count, Ranked *kept, int32_t top) {
  heap_clear(kept, top);
  for (int32_t i = 0, count = 0; i < found_count && count < top && found[i].index != NOTHING_RANKED; i++) {
    bool is_given = false;
    for (int term = 0; term < terms; term++) is_given |= lookup_first(lookup, found[i].index) == words[term];
    if (!is_given) kept[count++] = found[i];
  }
}

Status nearest_words(Device *device, Arena *arena, const WordVectors *vectors, const Lookup *lookup,
                     Queries queries, int32_t top, Ranked **results) {
  SCOPED Arena scratch = {0};
  SCOPED Arena on_device = {.device = device};
  const int width = vectors->width, terms = queries.terms;
  int32_t alike = 0, *numbers = NEW(&scratch, int32_t, queries.count);
  float *sums = NEW(&scratch, float, queries.count *width);
  float *zeros = NEW(&scratch, float, larger(queries.count, vectors->count));
  *results = NEW(arena, Ranked, queries.count * top);
  TRY(status_first(arena_status(&scratch), arena_status(arena)));
  TRY(most_alike(lookup, queries, &alike));
#pragma omp parallel for
  for (int64_t i = 0; i < queries.count; i++) {
    combine(vectors, queries.words + i * terms, terms, sums + i * width);
    numbers[i] = (int32_t)i;
  }
  Search search = {PRECISION_SINGLE, .by_cosine = true,
                   .top = (int32_t)smaller(vectors->count, top + (int64_t)terms * alike)};
  TRY(place(&on_device, &(HostVectors){0, vectors->count, vectors->values, zeros, 1}, width,
            &search.candidates));
  TRY(place(&on_device, &(HostVectors){0, (int32_t)queries.count, sums, zeros, 1}, width, &search.queries));
  search.offsets = search.candidates.biases;
  for (int64_t first = 0, batch = search_batch(&search); first < queries.count; first += batch) {
    int64_t count = smaller(batch, queries.count - first);
    Ranked *found = NULL;
    TRY(search_run(device, &scratch, search, numbers + first, count, &found, &(double){0}));
    for (int64_t i = first; i < first + count; i++)
      keep_others(lookup, queries.words + i * terms, terms, found + (i - first) * search.top, search.top,
                  *results + i * top, top);
    arena_release(&scratch, found);
  }
  return NULL;
}
