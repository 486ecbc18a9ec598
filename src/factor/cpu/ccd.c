// Coordinate descent, row by row and column by column.
#include "core/cpu/vector.h"
#include "factor/table.h"

enum { PREFETCH_AHEAD = 16, BAND_BYTES = 512 << 10, MOST_TASKS_PER_THREAD = 8 };

static void descend_row(const View *view, const Terms *terms, int32_t row, Real *residuals) {
  typedef Real Block VECTOR_OF(COORDINATE_BLOCK * sizeof(Real));
  const int32_t *indices = view->ratings.indices;
  const int64_t begin = view->ratings.offsets[row], end = view->ratings.offsets[row + 1],
                stride = view->own.stride;
  RowTerms penalties = row_terms(terms, end - begin);
  Real *x = (Real *)view->own.values + (view->ratings.first_row + row) * stride;
  Real *bias = (Real *)view->own.biases + view->ratings.first_row + row;

  double total = 0;
  for (int64_t at = begin; at < end; at++) total += residuals[at];
  Real bias_change = penalties.bias_share * ((Real)total - penalties.bias_lambda * *bias);
  *bias += bias_change;
  for (int64_t at = begin; at < end; at++) residuals[at] -= bias_change;

  // Each pass first applies the changes that the pass before it found.
  Block changes = {0};
  for (int k = 0; k < view->own.width; k += COORDINATE_BLOCK) {
    const Real *others = (const Real *)view->other.values + k,
               *earlier = k ? others - COORDINATE_BLOCK : others;
    Block gram[COORDINATE_BLOCK] = {{0}}, slopes = {0};
    for (int64_t at = begin; at < end; at++) {
      int64_t ahead = indices[smaller(at + PREFETCH_AHEAD, end - 1)] * stride;
      __builtin_prefetch(others + ahead);
      __builtin_prefetch(earlier + ahead);
      const Real *y = others + indices[at] * stride;
      Block moved = changes * *(const Block *)(earlier + indices[at] * stride);
      residuals[at] -=
          ((moved[0] + moved[4]) + (moved[2] + moved[6])) + ((moved[1] + moved[5]) + (moved[3] + moved[7]));
      slopes += residuals[at] * *(const Block *)y;
      for (int i = 0; i < COORDINATE_BLOCK; i++) gram[i] += y[i] * *(const Block *)y;
    }
    Real sums[COORDINATE_BLOCK + 1][COORDINATE_BLOCK], found[COORDINATE_BLOCK];
    for (int i = 0; i <= COORDINATE_BLOCK; i++) *(Block *)sums[i] = i < COORDINATE_BLOCK ? gram[i] : slopes;
    descend_coordinates(sums, sums[COORDINATE_BLOCK], penalties.lambda, x + k, found);
    changes = *(Block *)found;
    *(Block *)(x + k) += changes;
  }
}

void VARIANT(coordinates)(Device *device, const View *view, void *residuals) {
  const Schedule *schedule = &view->ratings.schedule;
  const Terms terms = terms_of(&view->objective);
  int32_t long_rows = schedule->at_least[10];
#pragma omp parallel
  {
#pragma omp for schedule(dynamic) nowait
    for (int32_t i = 0; i < long_rows; i++) descend_row(view, &terms, schedule->segments[i].row, residuals);
#pragma omp for schedule(dynamic, 32) nowait
    for (int32_t i = long_rows; i < schedule->count; i++)
      descend_row(view, &terms, schedule->segments[i].row, residuals);
  }
}

// The other side's three columns lie side by side, so that a rating costs one load. Four such loads are
// transposed in registers, which beats the processor's own gathers.
typedef Real Quad VECTOR_OF(4 * sizeof(Real));

#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
typedef __typeof__(_Generic((Real)0, float : (int32_t)0, double : (int64_t)0)) Place;
typedef Place Places VECTOR_OF(sizeof(Quad));
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (Places){__VA_ARGS__})
#endif

// Sweeps the groups of one row, from `*group` on, and moves that past them.
INLINE Fit sweep_run(const RankOne *step, const Quad *window, int64_t *group, int64_t end, bool narrow,
                     bool shifts) {
  enum { STREAM_AHEAD = 512 };
  const int32_t *rows = step->bands.rows, row = rows[*group];
  const void *indices = step->bands.indices;
  const Real removed = ((const Real *)step->removed.own)[step->ratings.first_row + row];
  const Real restored = ((const Real *)step->restored.own)[step->ratings.first_row + row];
  Real *residuals = step->residuals;
  Quad slopes[2] = {{0}}, curvatures[2] = {{0}};
  int64_t next = *group;
  do {
    __builtin_prefetch(residuals + next * GROUP_SIZE + STREAM_AHEAD, 0, 2);
#pragma GCC unroll 2
    for (int half = 0; half < 2; half++) {
      int64_t at = next * GROUP_SIZE + 4 * half;
      Quad y[4];
      for (int i = 0; i < 4; i++)
        y[i] = window[narrow ? ((const uint16_t *)indices)[at + i] : ((const int32_t *)indices)[at + i]];
      Quad low[2] = {SHUFFLE(y[0], y[1], 0, 4, 1, 5), SHUFFLE(y[2], y[3], 0, 4, 1, 5)};
      Quad high[2] = {SHUFFLE(y[0], y[1], 2, 6, 3, 7), SHUFFLE(y[2], y[3], 2, 6, 3, 7)};
      Quad fitted = SHUFFLE(high[0], high[1], 0, 1, 4, 5), residual = *(Quad *)(residuals + at);
      if (shifts) {
        residual = residual + restored * SHUFFLE(low[0], low[1], 2, 3, 6, 7) -
                   removed * SHUFFLE(low[0], low[1], 0, 1, 4, 5);
        *(Quad *)(residuals + at) = residual;
      }
      slopes[half] += residual * fitted;
      curvatures[half] += fitted * fitted;
    }
  } while (++next < end && rows[next] == row);
  *group = next;
  Quad slope = slopes[0] + slopes[1], curvature = curvatures[0] + curvatures[1];
  return (Fit){(slope[0] + slope[2]) + (slope[1] + slope[3]),
               (curvature[0] + curvature[2]) + (curvature[1] + curvature[3])};
}

static int64_t first_group_from(const Bands *bands, int32_t band, int32_t row) {
  int64_t low = bands->starts[band], high = bands->starts[band + 1];
  while (low < high) {
    int64_t middle = (low + high) / 2;
    if (bands->rows[middle] < row)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

// Takes a range of rows through all the bands, so that no other thread adds to their sums.
static void sweep_rows(const RankOne *step, const Quad *windows, int32_t first, int32_t end) {
  const Bands *bands = &step->bands;
  for (int32_t band = 0; band < bands->count; band++) {
    const Quad *window = windows + band * (bands->width + 1L);
    for (int64_t group = first_group_from(bands, band, first), stop = first_group_from(bands, band, end);
         group < stop;) {
      Fit *total = (Fit *)step->fits + bands->rows[group];
      Fit fit = bands->width > NARROW_BAND ? sweep_run(step, window, &group, stop, false, step->shifts)
                : step->shifts             ? sweep_run(step, window, &group, stop, true, true)
                                           : sweep_run(step, window, &group, stop, true, false);
      total->slope += fit.slope;
      total->curvature += fit.curvature;
    }
  }
  for (int32_t row = first; row < end; row++) finish_fit(step, row);
}

int32_t VARIANT(band_width)(const Device *device) { return BAND_BYTES / sizeof(Quad); }

void VARIANT(rank_one)(Device *device, const RankOne *step) {
  const Bands *bands = &step->bands;
  const Matrix *ratings = &step->ratings;
  Quad *windows = device_workspace(device, bands->count * (bands->width + 1L) * sizeof(Quad));
  if (!windows) return;
  // Every task fetches every band's window, so many bands call for few tasks.
  int64_t ratings_in_all = ratings->offsets[ratings->rows];
  int64_t tasks = device->units * larger(1, smaller(MOST_TASKS_PER_THREAD,
                                                    ratings_in_all / device->units / step->other_count / 16));
#pragma omp parallel
  {
    for (int64_t band = 0; band < bands->count; band++) {
#pragma omp for nowait
      for (int64_t i = 0; i <= bands->width; i++) {
        int64_t other = band * bands->width + i;
        windows[other + band] =
            i == bands->width || other >= step->other_count
                ? (Quad){0}
                : (Quad){((const Real *)step->removed.other)[other],
                         ((const Real *)step->restored.other)[other], ((const Real *)step->other)[other], 0};
      }
    }
#pragma omp barrier
#pragma omp for schedule(dynamic) nowait
    for (int64_t task = 0; task < tasks; task++)
      sweep_rows(
          step, windows,
          (int32_t)range_of(ratings->offsets, ratings->rows + 1, share_start(ratings_in_all, tasks, task)),
          (int32_t)range_of(ratings->offsets, ratings->rows + 1,
                            share_start(ratings_in_all, tasks, task + 1)));
  }
}

void VARIANT(copy_column)(Device *device, const Vectors *vectors, int k, void *column, bool back) {
  Real *cells = (Real *)vectors->values + k, *packed = column;
#pragma omp parallel for
  for (int64_t row = 0; row < vectors->count; row++) {
    if (back)
      cells[row * vectors->stride] = packed[row];
    else
      packed[row] = cells[row * vectors->stride];
  }
}
