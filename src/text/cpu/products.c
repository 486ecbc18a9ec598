// The sparse and dense products behind word vectors.
#include <omp.h>

#include "core/cpu/vector.h"
#include "text/vectors/builds.h"
#include "text/vectors/rules.h"

enum { TASK_PAIRS = 4096, BLOCK_PAIRS = 512, AHEAD = 8 };

void VARIANT(clear_vectors)(Device *device, const Vectors *vectors) {
#pragma omp parallel for
  for (int32_t row = 0; row < vectors->count; row++)
    memset(row_of(vectors, row), 0, vectors->stride * sizeof(float));
}

// Pairs from `first` to `end`. A task has the rows that start among its pairs, so one thread sums each row.
typedef struct {
  int64_t first, end;
} Task;

static Task task_at(const WeightedPairs *pairs, int64_t start) {
  const Pair *all = pairs->pairs;
  Task task = {start, smaller(start + TASK_PAIRS, pairs->count)};
  while (task.first > 0 && task.first < task.end && all[task.first].row == all[task.first - 1].row)
    task.first++;
  while (task.first < task.end && task.end < pairs->count && all[task.end].row == all[task.end - 1].row)
    task.end++;
  return task;
}

// Takes the task's next pairs, and keeps those that have a weight, with that for their count.
static int next_block(const WeightedPairs *pairs, Task *task, Pair block[BLOCK_PAIRS]) {
  int count = 0;
  for (int64_t end = smaller(task->end, task->first + BLOCK_PAIRS); task->first < end; task->first++) {
    Pair pair = pairs->pairs[task->first];
    block[count] = (Pair){pair.row - pairs->first_row, pair.column, pair_weight(pairs, pair)};
    count += block[count].count != 0;
  }
  return count;
}

void VARIANT(multiply_pairs)(Device *device, const WeightedPairs *pairs, const Vectors *dense,
                             const Vectors *result) {
#pragma omp parallel for schedule(dynamic) if (pairs->count > TASK_PAIRS)
  for (int64_t start = 0; start < pairs->count; start += TASK_PAIRS) {
    const Vectors from = *dense, to = *result;
    Pair block[BLOCK_PAIRS];
    for (Task task = task_at(pairs, start); task.first < task.end;)
      for (int count = next_block(pairs, &task, block), i = -AHEAD; i < count; i++) {
        if (i + AHEAD < count) prefetch_row(row_of(&from, block[i + AHEAD].column), from.stride);
        if (i >= 0)
          blend(row_of(&to, block[i].row), 1, block[i].count, row_of(&from, block[i].column), to.stride);
      }
  }
}

void VARIANT(add_indices)(Device *device, const WeightedPairs *pairs, const IndexVectors *indices,
                          const Vectors *result) {
  const int64_t nonzeros = indices->nonzeros;
  WeightedPairs wanted = *pairs;
  for (; wanted.count && wanted.pairs->row < indices->begin_row; wanted.count--) wanted.pairs++;
  while (wanted.count && wanted.pairs[wanted.count - 1].row >= indices->end_row) wanted.count--;
#pragma omp parallel for schedule(dynamic) if (wanted.count > TASK_PAIRS)
  for (int64_t start = 0; start < wanted.count; start += TASK_PAIRS) {
    Pair block[BLOCK_PAIRS];
    for (Task task = task_at(&wanted, start); task.first < task.end;)
      for (int count = next_block(&wanted, &task, block), i = 0; i < count; i++) {
        if (i + AHEAD < count) __builtin_prefetch(indices->positions + block[i + AHEAD].column * nonzeros);
        const uint16_t *positions = indices->positions + block[i].column * nonzeros;
        float *row = row_of(result, block[i].row), weight = block[i].count;
        for (int k = 0; k < nonzeros; k++) row[positions[k]] += k % 2 ? -weight : weight;
      }
  }
}

// Squaring a matrix squares its condition, so the columns' products are summed in double precision.
typedef double Doubles VECTOR_OF(VECTOR_BYTES);
enum { DOUBLES = VECTOR_BYTES / sizeof(double), GRAM_ROWS = 64, GRAM_TILE = 4 };

static void add_products(const double *rows, int64_t count, int64_t stride, double *sums) {
  for (int64_t i = 0; i < stride; i += GRAM_TILE)
    for (int64_t j = i - i % (2 * DOUBLES); j < stride; j += 2 * DOUBLES) {
      Doubles tile[GRAM_TILE][2] = {{{0}}};
      for (const double *row = rows; row < rows + count * stride; row += stride)
        for (int a = 0; a < GRAM_TILE; a++)
          for (int b = 0; b < 2; b++) tile[a][b] += row[i + a] * ((const Doubles *)(row + j))[b];
      for (int a = 0; a < GRAM_TILE; a++)
        for (int b = 0; b < 2; b++) ((Doubles *)(sums + (i + a) * stride + j))[b] += tile[a][b];
    }
}

void VARIANT(column_products)(Device *device, const Vectors *vectors, double *products) {
  const int64_t stride = vectors->stride, cells = stride * stride, share = cells + GRAM_ROWS * stride;
  const int parts = omp_get_max_threads();
  double *room = device_workspace(device, parts * share * sizeof(double));
  if (!room) return;
#pragma omp parallel for
  for (int part = 0; part < parts; part++) {
    double *sums = memset(room + part * share, 0, cells * sizeof(double)), *rows = sums + cells;
    int64_t end = share_start(vectors->count, parts, part + 1);
    for (int64_t first = share_start(vectors->count, parts, part); first < end; first += GRAM_ROWS) {
      int64_t count = smaller(GRAM_ROWS, end - first);
      const float *values = row_of(vectors, first);
      for (int64_t i = 0; i < count * stride; i++) rows[i] = values[i];
      add_products(rows, count, stride, sums);
    }
  }
#pragma omp parallel for
  for (int64_t cell = 0; cell < cells; cell++) {
    products[cell] = 0;
    for (int part = 0; part < parts; part++) products[cell] += room[part * share + cell];
  }
}

void VARIANT(transform_vectors)(Device *device, const Vectors *vectors, const float *matrix,
                                const Vectors *result) {
  const int width = vectors->width, stride = result->stride;
  const int64_t share = (int64_t)TILE_ROWS * vectors->stride;
  float *room = device_workspace(device, omp_get_max_threads() * share * sizeof(float));
  if (!room) return;
#pragma omp parallel for
  for (int64_t first = 0; first < vectors->count; first += TILE_ROWS) {
    float *panel = room + omp_get_thread_num() * share;
    int rows = (int)smaller(TILE_ROWS, vectors->count - first);
    for (int i = 0; i < TILE_ROWS; i++)
      for (int k = 0; k < width; k++) panel[k * TILE_ROWS + i] = i < rows ? row_of(vectors, first + i)[k] : 0;
    for (int column = 0; column < stride; column += TILE_VECTORS * LANES) {
      Vector tile[TILE_ROWS][TILE_VECTORS] = {{{0}}};
      bool is_whole = column + TILE_VECTORS * LANES <= stride;
      if (is_whole)
        multiply_tile(tile, TILE_VECTORS, panel, TILE_ROWS, matrix + column, stride, width);
      else
        multiply_tile(tile, 1, panel, TILE_ROWS, matrix + column, stride, width);
      for (int i = 0; i < rows; i++)
        for (int v = 0; v < (is_whole ? TILE_VECTORS : 1); v++)
          vectors_at(row_of(result, first + i) + column)[v] = tile[i][v];
    }
  }
}
