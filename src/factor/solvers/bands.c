#include "factor/solvers/bands.h"

#include <omp.h>
#include <string.h>

enum { LEAST_MEAN_RUN = 2 * GROUP_SIZE, PARTS_PER_THREAD = 4 };

// Bands on the host, while they are filled.
typedef struct {
  int32_t width;
  int32_t *rows;
  void *indices;
  Precision precision;
  const void *residuals;
  void *banded;
} Draft;

static void fill_run(const Sparse *matrix, const Draft *draft, int32_t row, int64_t begin, int64_t end,
                     int64_t group) {
  int32_t origin = matrix->indices[begin] / draft->width * draft->width;
  int64_t first = group * GROUP_SIZE, length = end - begin, filled = round_up(length, GROUP_SIZE);
  size_t size = real_bytes(draft->precision);
  memcpy((char *)draft->banded + first * size, (const char *)draft->residuals + begin * size, length * size);
  for (int64_t i = 0; i < filled; i += GROUP_SIZE) draft->rows[group++] = row;
  for (int64_t i = 0; i < filled; i++) {
    int32_t index = i < length ? matrix->indices[begin + i] - origin : draft->width;
    if (draft->width <= NARROW_BAND)
      ((uint16_t *)draft->indices)[first + i] = (uint16_t)index;
    else
      ((int32_t *)draft->indices)[first + i] = index;
  }
}

// Goes through one part of the rows, and moves each band's `next` past the groups that they give it.
static void walk_part(const Sparse *matrix, const Draft *draft, int part, int parts, int64_t *next) {
  int64_t first = share_start(matrix->count, parts, part), stop = share_start(matrix->count, parts, part + 1);
  for (int32_t row = (int32_t)range_of(matrix->offsets, matrix->rows, first);
       row < matrix->rows && matrix->offsets[row] < stop; row++)
    for (int64_t begin = matrix->offsets[row], end = begin;
         begin >= first && begin < matrix->offsets[row + 1]; begin = end) {
      int64_t band = matrix->indices[begin] / draft->width;
      while (end < matrix->offsets[row + 1] && matrix->indices[end] < (band + 1) * draft->width) end++;
      if (draft->rows) fill_run(matrix, draft, row, begin, end, next[band]);
      next[band] += divide_up(end - begin, GROUP_SIZE);
    }
}

static void walk(const Sparse *matrix, const Draft *draft, int parts, int32_t bands, int64_t *next) {
#pragma omp parallel for schedule(dynamic)
  for (int part = 0; part < parts; part++)
    walk_part(matrix, draft, part, parts, next + (int64_t)part * bands);
}

// Bands that are too wide for fast memory still keep a sweep within the caches. They gain less, so they
// need longer runs.
static int32_t band_count(const Sparse *matrix, int32_t columns, int32_t widest) {
  int64_t wanted = divide_up(columns, widest),
          most = matrix->count / LEAST_MEAN_RUN / larger(1, matrix->rows);
  return (int32_t)(wanted <= most ? wanted : larger(1, smaller(most / 2, columns / NARROW_BAND)));
}

Status bands_create(Arena *arena, const Sparse *matrix, int32_t columns, int32_t widest, Precision precision,
                    const void *residuals, Bands *bands, void **banded) {
  SCOPED Arena scratch = {0};
  int32_t count = band_count(matrix, columns, widest);
  int parts = PARTS_PER_THREAD * omp_get_max_threads();
  Draft draft = {.width = (int32_t)divide_up(columns, count), .precision = precision, .residuals = residuals};
  // Rounded up, so that the parts do not write to the same cache line.
  int32_t pitch = (int32_t)round_up(count, 8);
  int64_t *next = NEW(&scratch, int64_t, (int64_t)parts * pitch), *starts = NEW(arena, int64_t, count + 1),
          groups = 0;
  TRY(status_first(arena_status(&scratch), arena_status(arena)));
  walk(matrix, &draft, parts, pitch, next);
  for (int32_t band = 0; band < count; starts[++band] = groups)
    for (int64_t part = 0; part < parts; part++) {
      groups += next[part * pitch + band];
      next[part * pitch + band] = groups - next[part * pitch + band];
    }

  size_t index_bytes = band_index_bytes(draft.width);
  draft.rows = NEW(arena, int32_t, groups);
  draft.indices = arena_allocate(arena, groups * GROUP_SIZE, index_bytes);
  draft.banded = arena_allocate(arena, groups * GROUP_SIZE, real_bytes(precision));
  TRY(arena_status(arena));
  walk(matrix, &draft, parts, pitch, next);
  *bands = (Bands){draft.width, count, groups, starts, draft.rows, draft.indices};
  *banded = draft.banded;
  return NULL;
}
