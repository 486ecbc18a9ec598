// Coordinate descent, row by row and column by column.
#include "core/cpu/vector.h"
#include "factor/rules.h"

enum { PREFETCH_AHEAD = 16, BAND_BYTES = 512 << 10, TASKS_PER_THREAD = 8 };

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
enum { REMOVED, RESTORED, FITTED };

#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
typedef __typeof__(_Generic((Real)0, float : (int32_t)0, double : (int64_t)0)) Place;
typedef Place Places VECTOR_OF(sizeof(Quad));
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (Places){__VA_ARGS__})
#endif

INLINE Fit sweep_segment(const RankOne *step, const Quad *window, Segment segment, bool shifts) {
  const int32_t *indices = step->ratings.indices + segment.begin;
  Real *residuals = (Real *)step->residuals + segment.begin;
  int64_t own = step->ratings.first_row + segment.row;
  Real removed = shifts ? ((const Real *)step->removed.own)[own] : 0;
  Real restored = shifts ? ((const Real *)step->restored.own)[own] : 0;
  Quad slopes = {0}, curvatures = {0};
  int at = 0;
  for (; at + 4 <= segment.length; at += 4) {
    Quad a = window[indices[at]], b = window[indices[at + 1]], c = window[indices[at + 2]],
         d = window[indices[at + 3]];
    Quad ab = SHUFFLE(a, b, 0, 4, 1, 5), cd = SHUFFLE(c, d, 0, 4, 1, 5);
    Quad ab_high = SHUFFLE(a, b, 2, 6, 3, 7), cd_high = SHUFFLE(c, d, 2, 6, 3, 7);
    Quad fitted = SHUFFLE(ab_high, cd_high, 0, 1, 4, 5), residual = *(Quad *)(residuals + at);
    if (shifts) {
      residual = residual + restored * SHUFFLE(ab, cd, 2, 3, 6, 7) - removed * SHUFFLE(ab, cd, 0, 1, 4, 5);
      *(Quad *)(residuals + at) = residual;
    }
    slopes += residual * fitted;
    curvatures += fitted * fitted;
  }
  Fit fit = {(slopes[0] + slopes[2]) + (slopes[1] + slopes[3]),
             (curvatures[0] + curvatures[2]) + (curvatures[1] + curvatures[3])};
  for (; at < segment.length; at++) {
    Quad other = window[indices[at]];
    if (shifts) residuals[at] = residuals[at] + restored * other[RESTORED] - removed * other[REMOVED];
    fit.slope += residuals[at] * other[FITTED];
    fit.curvature += other[FITTED] * other[FITTED];
  }
  return fit;
}

// Segments are too short for the processor to see their streams coming.
static void prefetch_segment(const RankOne *step, Segment segment) {
  enum { MOST = 256, PER_LINE = 16 };
  for (int at = 0; at < smaller(MOST, segment.length + PER_LINE - 1); at += PER_LINE) {
    __builtin_prefetch(step->ratings.indices + segment.begin + at, 0, 2);
    __builtin_prefetch((Real *)step->residuals + segment.begin + at, 0, 2);
  }
}

void VARIANT(band_shape)(const Device *device, int32_t *width, int32_t *task_count) {
  *width = BAND_BYTES / sizeof(Quad);
  *task_count = TASKS_PER_THREAD * device->units;
}

void VARIANT(rank_one)(Device *device, const RankOne *step) {
  const Bands *bands = &step->bands;
  Quad *window =
      device_workspace(device, step->other_count * sizeof(Quad) + bands->segment_count * sizeof(Fit));
  if (!window) return;
  Fit *fits = (Fit *)(window + step->other_count);
#pragma omp parallel
  {
#pragma omp for
    for (int32_t i = 0; i < step->other_count; i++)
      window[i] = (Quad){((const Real *)step->removed.other)[i], ((const Real *)step->restored.other)[i],
                         ((const Real *)step->other)[i], 0};
#pragma omp for schedule(dynamic)
    for (int task = 0; task < bands->task_count; task++)
      for (int32_t i = bands->task_starts[task]; i < bands->task_starts[task + 1]; i++) {
        if (i + 2 < bands->segment_count) prefetch_segment(step, bands->segments[i + 2]);
        fits[bands->slots[i]] = step->shifts ? sweep_segment(step, window, bands->segments[i], true)
                                             : sweep_segment(step, window, bands->segments[i], false);
      }
#pragma omp for nowait
    for (int32_t row = 0; row < (step->own ? step->ratings.rows : 0); row++) finish_fit(step, fits, row);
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
