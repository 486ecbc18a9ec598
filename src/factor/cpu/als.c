// Alternating least squares. A row whose factors fit the core's cache is solved from them directly, at
// 2 n f operations a step. Any other is read once, into its Gram matrix.
#include <omp.h>

#include "core/cpu/vector.h"
#include "factor/table.h"

enum {
  CACHE_BYTES = 1 << 20,
  PANEL_BYTES = 24 << 10,  // Rows that are multiplied together, within the first-level cache.
  PANEL_ROWS_LEAST = 32,
  PANEL_ROWS_MOST = PANEL_BYTES / (ROW_ALIGNMENT * sizeof(Real)),
  ROWS_AT_ONCE = 4,  // Hides the latency of adding up a vector.
  PREFETCH_AHEAD = 8,
  NARROW_STRIDE = 32,  // Up to here a Gram matrix costs less than a few passes.
};

// What a row's ratings add up to. The arrays follow one another, so that pieces add up in one loop.
typedef struct {
  Real *gram, *pulled, *sum, *pulls;
} Totals;

static int64_t totals_length(int64_t stride) { return (stride + 3) * stride; }

static Totals totals_at(Real *start, int64_t stride) {
  return (Totals){start, start + stride * stride, start + (stride + 1) * stride,
                  start + (stride + 2) * stride};
}

static int panel_rows(int stride) {
  return (int)larger(PANEL_ROWS_LEAST, PANEL_BYTES / (stride * (int64_t)sizeof(Real)));
}

typedef struct {
  const Solve *solve;
  Terms terms;
  int stride;
  const Real *base;  // The implicit model's Gram matrix, or NULL.
  Totals totals;
  Real *panel;
} Worker;

static const Real *other_row(const Worker *worker, int64_t at) {
  const View *view = &worker->solve->view;
  return (const Real *)view->other.values + (int64_t)view->ratings.indices[at] * worker->stride;
}

static void prefetch_rating(const Worker *worker, int64_t at) {
  const View *view = &worker->solve->view;
  prefetch_row(other_row(worker, at), worker->stride);
  __builtin_prefetch((const Real *)view->other.biases + view->ratings.indices[at], 0, 2);
}

INLINE Evidence evidence_at(const Worker *worker, int64_t at) {
  const View *view = &worker->solve->view;
  return evidence_of(&worker->terms, view->ratings.values[at],
                     ((const Real *)view->other.biases)[view->ratings.indices[at]]);
}

INLINE void add_tile(Real *gram, const Real *panel, int depth, int stride, int row, int column, int vectors) {
  Vector tile[TILE_ROWS][TILE_VECTORS] = {{{0}}};
  multiply_tile(tile, vectors, panel + row, stride, panel + column, stride, depth);
  for (int64_t i = 0; i < TILE_ROWS; i++)
    for (int v = 0; v < vectors; v++) vectors_at(gram + (row + i) * stride + column)[v] += tile[i][v];
}

// Adds the panel's outer products to the lower triangle. Meanwhile it asks, a few at a time, for the rows
// of ratings `next` to `end`: a burst would stall on the cache's few fill buffers.
static void add_panel(const Worker *worker, Real *gram, const Real *panel, int depth, int stride, int width,
                      int64_t next, int64_t end) {
  int tiles = (int)larger(1, width * width / (2 * TILE_ROWS * TILE_VECTORS * LANES));
  int64_t per_tile = divide_up(end - next, tiles);
  for (int row = 0; row < width; row += TILE_ROWS)
    for (int column = 0; column < row + TILE_ROWS; column += TILE_VECTORS * LANES) {
      for (int64_t stop = smaller(end, next + per_tile); next < stop; next++) prefetch_rating(worker, next);
      if (column + LANES < row + TILE_ROWS)
        add_tile(gram, panel, depth, stride, row, column, 2);
      else
        add_tile(gram, panel, depth, stride, row, column, 1);
    }
}

static void mirror(Real *gram, int64_t stride, int width) {
  for (int row = 0; row < width; row++)
    for (int column = 0; column < row; column++) gram[column * stride + row] = gram[row * stride + column];
}

// Adds a panel's rows to `sum`, and each times its pull to `pulled`. Column by column, the sums stay in
// registers.
static void add_sums(const Real *const *rows, const Real *pulls, int depth, int stride, Totals totals) {
  for (int k = 0; k < stride; k += LANES) {
    Vector pulled[2] = {{0}}, sum[2] = {{0}};
    for (int i = 0; i < depth; i += 2)
      for (int half = 0; half < 2 && i + half < depth; half++) {
        Vector part = *vectors_at(rows[i + half] + k);
        pulled[half] += pulls[i + half] * part;
        sum[half] += part;
      }
    *vectors_at(totals.pulled + k) += pulled[0] + pulled[1];
    *vectors_at(totals.sum + k) += sum[0] + sum[1];
  }
}

static void add_up(const Worker *worker, Segment segment, Totals totals) {
  const int stride = worker->stride, capacity = panel_rows(stride);
  // Copies, which the stores to the panel cannot alias.
  const View view = worker->solve->view;
  const Terms terms = worker->terms;
  const Real *rows[PANEL_ROWS_MOST];
  Real pulls[PANEL_ROWS_MOST], *panel = worker->panel;
  memset(totals.gram, 0, totals_length(stride) * sizeof(Real));
  double all_pulls = 0;
  for (int64_t at = segment.begin, end = at + segment.length; at < end;) {
    int depth = (int)smaller(capacity, end - at);
    for (int64_t i = 0; i < depth; i++, at++) {
      int64_t other = view.ratings.indices[at];
      Evidence evidence =
          evidence_of(&terms, view.ratings.values[at], ((const Real *)view.other.biases)[other]);
      const Real *y = rows[i] = (const Real *)view.other.values + other * stride;
      Real root = terms.implicit ? real_sqrt(evidence.weight) : 1;
      for (int k = 0; k < stride; k += LANES) *vectors_at(panel + i * stride + k) = root * *vectors_at(y + k);
      all_pulls += pulls[i] = evidence.pull;
    }
    add_sums(rows, pulls, depth, stride, totals);
    add_panel(worker, totals.gram, panel, depth, stride, view.own.width, at, smaller(end, at + capacity));
  }
  *totals.pulls = (Real)all_pulls;
}

// q += a symmetric matrix times p.
static void add_product(const Real *matrix, const Real *p, int64_t stride, int width, Real *q) {
  for (int k = 0; k < stride; k += LANES) {
    Vector sums[ROWS_AT_ONCE] = {*vectors_at(q + k)};
    for (int row = 0; row < width; row += ROWS_AT_ONCE)
      for (int i = 0; i < ROWS_AT_ONCE; i++)
        sums[i] += p[row + i] * *vectors_at(matrix + (row + i) * stride + k);
    *vectors_at(q + k) = (sums[0] + sums[1]) + (sums[2] + sums[3]);
  }
}

// q += the sum of weight × (y·p) × y. The first pass takes pull × y from that, and finds the other totals.
INLINE void add_pass(const Worker *worker, Segment segment, const Real *p, Real *q, bool first) {
  const int stride = worker->stride;
  const float *values = worker->solve->view.ratings.values;
  Real *sum = worker->totals.sum, pulls = 0;
  for (int64_t at = segment.begin, end = at + segment.length; at < end; at += ROWS_AT_ONCE) {
    const Real *y[ROWS_AT_ONCE];
    Vector dots[ROWS_AT_ONCE] = {{0}};
    Real factors[ROWS_AT_ONCE], present[ROWS_AT_ONCE];
    for (int i = 0; i < ROWS_AT_ONCE; i++) {
      y[i] = other_row(worker, smaller(at + i, end - 1));
      if (first && at + i + PREFETCH_AHEAD < end) prefetch_rating(worker, at + i + PREFETCH_AHEAD);
    }
    for (int k = 0; k < stride; k += LANES)
      for (int i = 0; i < ROWS_AT_ONCE; i++) dots[i] += *vectors_at(y[i] + k) * *vectors_at(p + k);
    for (int i = 0; i < ROWS_AT_ONCE; i++) {
      int64_t rating = smaller(at + i, end - 1);
      Evidence evidence =
          first ? evidence_at(worker, rating) : (Evidence){worker->terms.implicit ? values[rating] : 1, 0};
      present[i] = (Real)(at + i < end);
      factors[i] = present[i] * (evidence.weight * vector_sum(dots[i]) - evidence.pull);
      pulls += present[i] * evidence.pull;
    }
    for (int k = 0; k < stride; k += LANES) {
      Vector product = *vectors_at(q + k), total = first ? *vectors_at(sum + k) : product;
      for (int i = 0; i < ROWS_AT_ONCE; i++) {
        product += factors[i] * *vectors_at(y[i] + k);
        total += present[i] * *vectors_at(y[i] + k);
      }
      *vectors_at(q + k) = product;
      if (first) *vectors_at(sum + k) = total;
    }
  }
  if (first) *worker->totals.pulls = pulls;
}

// The data's matrix times p, less the right-hand side if this is the first product.
static void apply(const Worker *worker, Segment segment, bool has_gram, bool first, const Real *p, Real *q) {
  int stride = worker->stride, width = worker->solve->view.own.width;
  memset(q, 0, stride * sizeof(Real));
  if (worker->base) add_product(worker->base, p, stride, width, q);
  if (has_gram) {
    add_product(worker->totals.gram, p, stride, width, q);
    if (first) blend(q, 1, -1, worker->totals.pulled, stride);
  } else if (first) {
    memset(worker->totals.sum, 0, stride * sizeof(Real));
    add_pass(worker, segment, p, q, true);
  } else {
    add_pass(worker, segment, p, q, false);
  }
}

static void solve_row(const Worker *worker, Segment segment, bool has_gram) {
  const Solve *solve = worker->solve;
  const int stride = worker->stride;
  int64_t number = solve->view.ratings.first_row + segment.row;
  RowTerms row = row_terms(&worker->terms, row_length(&solve->view.ratings, segment.row));
  Real *x = (Real *)solve->view.own.values + number * stride;
  const Real *sum = worker->totals.sum;
  _Alignas(64) Real r[FACTOR_LIMIT], p[FACTOR_LIMIT], q[FACTOR_LIMIT];
  if (has_gram) mirror(worker->totals.gram, stride, solve->view.own.width);

  apply(worker, segment, has_gram, true, x, r);
  blend(r, -1, -row.lambda, x, stride);
  blend(r, 1, -row.bias_share * (*worker->totals.pulls - dot(sum, x, stride)), sum, stride);
  memcpy(p, r, stride * sizeof(Real));
  Gradient gradient = gradient_start(dot(r, r, stride), (Real)solve->tolerance);
  for (int step = 0; step < solve->step_limit && gradient.rr > gradient.enough; step++) {
    apply(worker, segment, has_gram, false, p, q);
    blend(q, 1, -row.bias_share * dot(sum, p, stride), sum, stride);
    Real length = gradient_step(&gradient, dot(p, q, stride), row.lambda);
    blend(q, 1, row.lambda, p, stride);
    blend(x, 1, length, p, stride);
    blend(r, 1, -length, q, stride);
    blend(p, gradient_turn(&gradient, dot(r, r, stride)), 1, r, stride);
  }
  ((Real *)solve->view.own.biases)[number] = row.bias_share * (*worker->totals.pulls - dot(sum, x, stride));
}

static void solve_whole(const Worker *worker, Segment segment) {
  bool has_gram = (int64_t)segment.length * worker->stride * (int64_t)sizeof(Real) > CACHE_BYTES ||
                  (worker->stride <= NARROW_STRIDE && segment.length >= worker->stride);
  if (has_gram) add_up(worker, segment, worker->totals);
  solve_row(worker, segment, has_gram);
}

static void solve_pieces(const Worker *worker, Segment first, const Real *pieces) {
  int64_t length = totals_length(worker->stride);
  memcpy(worker->totals.gram, pieces, length * sizeof(Real));
  for (int i = 1; i < piece_count(&worker->solve->view.ratings, first.row); i++)
    blend(worker->totals.gram, 1, 1, pieces + i * length, (int)length);
  solve_row(worker, first, true);
}

int64_t VARIANT(segment_limit)(const Device *device, const View *view) {
  return larger(1 << 14, view->ratings.count / device->units / 4);
}

void VARIANT(solve)(Device *device, const Solve *solve) {
  const Schedule *schedule = &solve->view.ratings.schedule;
  int64_t stride = solve->view.own.stride, length = totals_length(stride);
  int64_t per_thread = length + panel_rows((int)stride) * stride;
  Real *base = device_workspace(
      device, (length * (1 + schedule->pieces) + per_thread * omp_get_max_threads()) * sizeof(Real));
  if (!base) return;
  Real *pieces = base + length, *rooms = pieces + length * schedule->pieces;
  for (int64_t i = 0; solve->gram && i < stride * stride; i++) base[i] = (Real)solve->gram[i];
  // Long rows are handed out singly, and short ones by the batch.
  int32_t long_rows = schedule->at_least[10];
#pragma omp parallel
  {
    Real *room = rooms + per_thread * omp_get_thread_num();
    Worker worker = {solve,
                     terms_of(&solve->view.objective),
                     (int)stride,
                     solve->gram ? base : NULL,
                     totals_at(room, stride),
                     room + length};
#pragma omp for schedule(dynamic) nowait
    for (int32_t i = 0; i < long_rows; i++) {
      if (i < schedule->pieces)
        add_up(&worker, schedule->segments[i], totals_at(pieces + i * length, stride));
      else
        solve_whole(&worker, schedule->segments[i]);
    }
#pragma omp for schedule(dynamic, 32)
    for (int32_t i = long_rows; i < schedule->count; i++) solve_whole(&worker, schedule->segments[i]);
#pragma omp for schedule(dynamic) nowait
    for (int32_t i = 0; i < schedule->pieces; i++)
      if (piece_number(&solve->view.ratings, schedule->segments[i]) == 0)
        solve_pieces(&worker, schedule->segments[i], pieces + i * length);
  }
}

void VARIANT(gram)(Device *device, const Vectors *vectors, int32_t first, int32_t count, double *gram) {
  enum { ROWS_PER_TASK = 4096 };
  int64_t stride = vectors->stride, cells = stride * stride, capacity = panel_rows(vectors->stride);
  Real *rooms = device_workspace(device, cells * omp_get_max_threads() * sizeof(Real));
  if (!rooms) return;
  memset(gram, 0, cells * sizeof *gram);
#pragma omp parallel for ordered schedule(static, 1)
  for (int64_t task = 0; task < count; task += ROWS_PER_TASK) {
    Real *part = memset(rooms + cells * omp_get_thread_num(), 0, cells * sizeof(Real));
    for (int64_t row = task, end = smaller(count, task + ROWS_PER_TASK); row < end; row += capacity)
      add_panel(NULL, part, (const Real *)vectors->values + (first + row) * stride,
                (int)smaller(capacity, end - row), vectors->stride, vectors->width, 0, 0);
    mirror(part, stride, vectors->width);
#pragma omp ordered
    for (int64_t i = 0; i < cells; i++) gram[i] += part[i];
  }
}
