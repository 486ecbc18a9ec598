#include "io/transactions/bundles.h"

#include <omp.h>

#include "core/words.h"

Status bundles_open(Bundles *bundles, Allowance allowance) {
  const int64_t unlimited = (int64_t)1 << 50;
  int threads = omp_get_max_threads();
  *bundles = (Bundles){0};
  bundles->spools = NEW(&bundles->memory, Spool, threads);
  TRY(arena_status(&bundles->memory));
  while (bundles->spool_count < threads)
    bundles->spools[bundles->spool_count++] =
        spool_make(allowance.scratch, allowance.bytes ? allowance.bytes / 4 / threads : unlimited);
  return NULL;
}

void bundles_close(Bundles *bundles) {
  for (int i = 0; i < bundles->spool_count; i++) spool_clear(&bundles->spools[i]);
  arena_free(&bundles->memory);
  *bundles = (Bundles){0};
}

Status bundles_extend(Bundles *bundles, int64_t count) {
  if (bundles->count + count > bundles->capacity) {
    bundles->capacity = 2 * bundles->count + count;
    bundles->at =
        arena_resize(&bundles->memory, bundles->at, bundles->count, bundles->capacity, sizeof(Bundle));
  }
  bundles->first_new = bundles->count;
  bundles->count += count;
  return arena_status(&bundles->memory);
}

Status bundles_put(Bundles *bundles, int64_t place, const int32_t *words, int64_t length, int32_t rows) {
  int thread = omp_get_thread_num();
  Spool *spool = &bundles->spools[thread];
  bundles->at[bundles->first_new + place] = (Bundle){thread, rows, spool->size, length};
  return spool_append(spool, words, length * (int64_t)sizeof *words);
}

int64_t bundles_words(const Bundles *bundles) {
  int64_t words = 0;
  for (int64_t i = 0; i < bundles->count; i++) words += bundles->at[i].length;
  return words;
}

int64_t bundles_span(const Bundles *bundles, int64_t first, int64_t words) {
  int64_t end = first;
  while (end < bundles->count && (words -= bundles->at[end].length) >= 0) end++;
  return smaller(bundles->count, larger(end, first + 1));
}

static Status visit_one(const Bundles *bundles, int64_t index, const Decoder *decoder, const Tour *tour,
                        Words *room) {
  const Bundle *bundle = &bundles->at[index];
  if (!words_reserve(room, bundle->length)) return arena_status(&room->memory);
  TRY(spool_read(&bundles->spools[bundle->spool], room->at, bundle->offset,
                 bundle->length * (int64_t)sizeof(int32_t)));
  int64_t length = decoder ? decoder->decode(decoder->context, room->at, bundle->length) : bundle->length;
  return tour->visit(tour->context, index, room->at, length);
}

Status bundles_visit(const Bundles *bundles, int64_t first, int64_t end, const Decoder *decoder, Tour tour) {
  Status status = NULL;
#pragma omp parallel num_threads(tour.threads ? tour.threads : omp_get_max_threads())
  {
    SCOPED_WORDS Words room = {0};
    Status own = NULL;
    // Neighbours often write to the same cache lines.
#pragma omp for schedule(dynamic, 1 + (end - first) / omp_get_num_threads() / 16)
    for (int64_t index = first; index < end; index++)
      if (!own) own = visit_one(bundles, index, decoder, &tour, &room);
#pragma omp critical
    status = status_first(status, own);
  }
  return status;
}
