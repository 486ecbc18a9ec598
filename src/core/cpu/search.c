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

// A candidate as one number, which is the lower the better it ranks.
typedef uint64_t Key;

// Turns a float's bits into an integer that falls as the float rises, or back.
static uint32_t flip(uint32_t bits) { return bits >> 31 ? bits : bits ^ INT32_MAX; }

static Key key_of(float score, int32_t index) {
  union {
    float score;
    uint32_t bits;
  } number = {score + 0.0F};
  return (Key)flip(number.bits) << 32 | (uint32_t)index;
}

static Ranked ranked_of(Key key) {
  union {
    uint32_t bits;
    float score;
  } number = {flip(key >> 32)};
  return (Ranked){number.score, (int32_t)(uint32_t)key};
}

// Moves the keys below a middling one to the front, without a branch on them. Returns that one's place.
static int64_t partition(Key *keys, int64_t count) {
  Key *a = keys, *b = keys + count / 2, *last = keys + count - 1;
  Key *middling = (*a < *b) == (*b < *last) ? b : (*a < *b) == (*a < *last) ? last : a, pivot = *middling;
  *middling = *last;
  int64_t below = 0;
  for (int64_t i = 0; i < count - 1; i++) {
    Key key = keys[i];
    keys[i] = keys[below];
    keys[below] = key;
    below += key < pivot;
  }
  *last = keys[below];
  keys[below] = pivot;
  return below;
}

// Gives places `first` to `end` the keys that sorting would, with only lower ones before them.
// NOLINTNEXTLINE(misc-no-recursion): into the shorter part only.
static void settle(Key *keys, int64_t count, int64_t first, int64_t end) {
  while (count > 1 && first < count && end > 0) {
    int64_t middle = partition(keys, count), above = middle + 1;
    if (middle < count / 2) {
      settle(keys, middle, first, end);
      keys += above, count -= above, first -= above, end -= above;
    } else {
      settle(keys + above, count - above, first - above, end - above);
      count = middle;
    }
  }
}

// A query's progress. Its contenders pile up unsorted, and are cut back now and then, which for long lists
// costs a third of what a heap does. Candidates come in rising order, so one cursor walks its exclusions.
typedef struct {
  float to_beat;
  const int32_t *excluded, *excluded_end;
  Key *keys;
  int64_t count;
} Contest;

static int64_t contest_room(const Search *search) { return 2L * search->top + PANEL; }

static Contest open_contest(const Search *search, int64_t query, Key *keys) {
  if (query >= search->count) return (Contest){.to_beat = INFINITY};
  Contest contest = {.to_beat = -INFINITY};
  contest.keys = keys;
  const Matrix *excluded = &search->excluded;
  if (excluded->offsets) {
    contest.excluded = excluded->indices + excluded->offsets[search->numbers[query] - excluded->first_row];
    contest.excluded_end =
        contest.excluded + row_length(excluded, search->numbers[query] - excluded->first_row);
  }
  return contest;
}

// `chosen` has a bit for each of the scores to take.
static void offer(Contest *contest, int32_t top, const float *scores, uint32_t chosen, int32_t first) {
  for (; chosen; chosen &= chosen - 1) {
    int32_t i = __builtin_ctz(chosen);
    while (contest->excluded != contest->excluded_end && *contest->excluded < first + i) contest->excluded++;
    if (contest->excluded == contest->excluded_end || *contest->excluded != first + i)
      contest->keys[contest->count++] = key_of(scores[i], first + i);
  }
  if (contest->count < 2L * top) return;
  settle(contest->keys, contest->count, top - 1, top);
  contest->to_beat = ranked_of(contest->keys[top - 1]).score;
  contest->count = top;
}

static void close_contest(const Contest *contest, int32_t top, Ranked *results) {
  settle(contest->keys, contest->count, 0, top);
  for (int32_t i = 0; i < top; i++)
    results[i] = i < contest->count ? ranked_of(contest->keys[i]) : (Ranked){-INFINITY, NOTHING_RANKED};
}

// A panel holds its candidates' vectors, then their offsets.
static void search_group(const Search *search, const float *panels, int64_t first, int size, float *queries,
                         Key *keys) {
  int64_t width = search->queries.width;
  Contest contests[GROUP];
  for (int i = 0; i < size; i++) {
    contests[i] = open_contest(search, first + i, keys + i * contest_room(search));
    if (contests[i].keys)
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
        Contest *contest = &contests[i + row];
        uint32_t chosen =
            vector_above(scores[0], contest->to_beat) | vector_above(scores[1], contest->to_beat) << LANES;
        if (chosen) offer(contest, search->top, (const float *)scores, chosen, candidate);
      }
    }
  }
  for (int i = 0; i < size && contests[i].keys; i++)
    close_contest(&contests[i], search->top, search->results + (first + i) * search->top);
}

static void search_all(Device *device, const Search *search) {
  int64_t width = search->queries.width, padded = round_up(search->candidates.count, PANEL);
  int threads = omp_get_max_threads();
  int size = (int)smaller(GROUP, round_up(search->count / threads + 1, TILE_ROWS));
  size_t total = 0, panels_at = workspace_part(&total, padded * (width + 1) * sizeof(float)), each = 0;
  size_t queries_at = workspace_part(&each, size * width * sizeof(float));
  size_t keys_at = workspace_part(&each, size * contest_room(search) * sizeof(Key));
  char *room = device_workspace(device, total + threads * each);
  if (!room) return;
  float *panels = (float *)(room + panels_at);
#pragma omp parallel
  {
#pragma omp for
    for (int64_t row = 0; row < padded; row++) {
      float *column = panels + (row - row % PANEL) * (width + 1) + row % PANEL;
      pack(search, &search->candidates, smaller(row, search->candidates.count - 1), column, PANEL);
      column[width * PANEL] = row < search->candidates.count ? search->offsets[row] : -INFINITY;
    }
    char *own = room + total + each * omp_get_thread_num();
#pragma omp for schedule(dynamic)
    for (int64_t first = 0; first < search->count; first += size)
      search_group(search, panels, first, size, (float *)(own + queries_at), (Key *)(own + keys_at));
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
