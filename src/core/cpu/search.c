// The search of core/kernels.h: a tiled matrix product whose scores never leave the registers.
#include <omp.h>

#include "core/cpu/vector.h"
#include "core/kernels.h"

enum {
  PANEL = TILE_VECTORS * LANES,  // Candidates in a tile.
  GROUP = 128,                   // Queries that share one pass over the candidates.
};

// Writes vector `row` as a column of a panel that is `step` wide.
static void pack(const Search *search, const Vectors *vectors, int64_t row, float *column, int step) {
  double squares = 0;
  for (int k = 0; k < vectors->width && search->by_cosine; k++)
    squares += pow(real_get(search->precision, vectors->values, row * vectors->stride + k), 2);
  double scale = squares > 0 ? 1 / sqrt(squares) : 1;
  for (int64_t k = 0; k < vectors->width; k++)
    column[k * step] =
        (float)(scale * real_get(search->precision, vectors->values, row * vectors->stride + k));
}

// A query's progress. Candidates come in rising order, so one cursor walks its exclusions.
typedef struct {
  float to_beat;
  const int32_t *excluded, *excluded_end;
  Ranked *heap;
} Contest;

static Contest open_contest(const Search *search, int64_t query) {
  if (query >= search->count) return (Contest){.to_beat = INFINITY};
  Contest contest = {.to_beat = -INFINITY, .heap = search->results + query * search->top};
  heap_clear(contest.heap, search->top);
  const Matrix *excluded = &search->excluded;
  if (excluded->offsets) {
    contest.excluded = excluded->indices + excluded->offsets[search->numbers[query] - excluded->first_row];
    contest.excluded_end =
        contest.excluded + row_length(excluded, search->numbers[query] - excluded->first_row);
  }
  return contest;
}

static void offer(Contest *contest, int32_t top, const float *scores, int32_t first) {
  for (int32_t i = 0; i < PANEL; i++) {
    if (!(scores[i] > contest->to_beat)) continue;
    while (contest->excluded != contest->excluded_end && *contest->excluded < first + i) contest->excluded++;
    if (contest->excluded == contest->excluded_end || *contest->excluded != first + i)
      contest->to_beat = heap_replace(contest->heap, top, (Ranked){scores[i], first + i});
  }
}

INLINE bool any_above(const Vector scores[TILE_VECTORS], float limit) {
  typedef int64_t Words __attribute__((vector_size(VECTOR_BYTES)));
  Words above = (Words)((scores[0] > limit) | (scores[1] > limit));
  int64_t any = 0;
  for (int i = 0; i < VECTOR_BYTES / 8; i++) any |= above[i];
  return any;
}

// A panel holds its candidates' vectors, then their offsets.
static void search_group(const Search *search, const float *panels, int64_t first, int size, float *queries) {
  int64_t width = search->queries.width;
  Contest contests[GROUP];
  for (int i = 0; i < size; i++) {
    contests[i] = open_contest(search, first + i);
    if (contests[i].heap)
      pack(search, &search->queries, search->numbers[first + i],
           queries + (i - i % TILE_ROWS) * width + i % TILE_ROWS, TILE_ROWS);
  }
  for (int32_t candidate = 0; candidate < search->candidates.count; candidate += PANEL) {
    const float *panel = panels + candidate * (width + 1);
    for (int i = 0; i < size; i += TILE_ROWS) {
      Vector tile[TILE_ROWS][TILE_VECTORS];
      for (int row = 0; row < TILE_ROWS; row++)
        for (int v = 0; v < TILE_VECTORS; v++) tile[row][v] = vectors_at(panel + width * PANEL)[v];
      multiply_tile(tile, TILE_VECTORS, queries + i * width, TILE_ROWS, panel, PANEL, (int)width);
#pragma GCC unroll 8
      for (int row = 0; row < TILE_ROWS; row++) {
        Vector scores[TILE_VECTORS] = {tile[row][0], tile[row][1]};
        if (any_above(scores, contests[i + row].to_beat))
          offer(&contests[i + row], search->top, (const float *)scores, candidate);
      }
    }
  }
  for (int i = 0; i < size && contests[i].heap; i++) heap_sort(contests[i].heap, search->top);
}

static void search_all(Device *device, const Search *search) {
  int64_t width = search->queries.width, padded = round_up(search->candidates.count, PANEL);
  float *panels = device_workspace(
      device, (padded * (width + 1) + GROUP * width * omp_get_max_threads()) * sizeof(float));
  if (!panels) return;
  int size = (int)smaller(GROUP, round_up(search->count / omp_get_max_threads() + 1, TILE_ROWS));
#pragma omp parallel
  {
#pragma omp for
    for (int64_t row = 0; row < padded; row++) {
      float *column = panels + (row - row % PANEL) * (width + 1) + row % PANEL;
      pack(search, &search->candidates, smaller(row, search->candidates.count - 1), column, PANEL);
      column[width * PANEL] = row < search->candidates.count ? search->offsets[row] : -INFINITY;
    }
    float *queries = panels + padded * (width + 1) + GROUP * width * omp_get_thread_num();
#pragma omp for schedule(dynamic)
    for (int64_t first = 0; first < search->count; first += size)
      search_group(search, panels, first, size, queries);
  }
}

static void pack_listed(Device *device, const Packing *packing) {
  const size_t bytes = packing->words * sizeof(int32_t);
#pragma omp parallel for if (packing->count * bytes > 1 << 18)
  for (int64_t i = 0; i < packing->count; i++) {
    char *row = (char *)packing->buffer + packing->rows[i] * bytes,
         *place = (char *)packing->packed + i * bytes;
    memcpy(packing->back ? row : place, packing->back ? place : row, bytes);
  }
}

const CoreKernels VARIANT(core_kernels) = {search_all, pack_listed};
