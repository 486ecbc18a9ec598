// Launches the kernels for errors, penalties and Gram matrices.
#include "factor/kernel.h"

static double *partials_for(Device *device, int64_t rows, int columns) {
  return device_workspace(device, rows * columns * sizeof(double));
}

static void add_partials(Device *device, const double *partials, int64_t rows, int columns, void *totals) {
  Kernel add = kernel_of(device, &measure_source, "add_partials");
  LAUNCH(device, add, per_thread(add, columns), BUFFER(partials), VALUE(int32_t, (int32_t)rows),
         VALUE(int32_t, columns), BUFFER(totals));
}

void VARIANT(compare)(Device *device, const View *view, void *residuals, double *sums) {
  const Matrix *ratings = &view->ratings;
  Kernel compare = kernel_of(device, &measure_source, "compare_ratings");
  LaunchShape shape = launch_choose(
      &device->launches, TUNABLE_COMPARE, (LaunchShape){4L * device->units, usual_size(device, 128)},
      (LaunchLimits){smaller(64L * device->units, divide_up(ratings->count, LARGEST_GROUP)), 1,
                     compare.most_size, 1});
  double *partials = partials_for(device, shape.groups, COMPARISON_SUMS);
  LAUNCH(device, compare, shape, BUFFER(ratings->offsets), VALUE(int32_t, ratings->first_row),
         VALUE(int32_t, ratings->rows), VALUE(int64_t, ratings->count), BUFFER(ratings->row_numbers),
         VALUE(int32_t, ratings->row_numbers != NULL), BUFFER(ratings->indices), BUFFER(ratings->values),
         VALUE(int32_t, ratings->values != NULL), BUFFER(view->own.values), BUFFER(view->own.biases),
         VALUE(int32_t, view->own.count), BUFFER(view->other.values), BUFFER(view->other.biases),
         VALUE(int32_t, view->other.count), VALUE(int32_t, (int32_t)divide_up(view->own.width, 4)),
         VALUE(int32_t, view->own.stride / 4), VALUE(Terms, terms_of(&view->objective)), BUFFER(residuals),
         VALUE(int32_t, residuals != NULL), BUFFER(partials),
         ROOM(COMPARISON_SUMS * shape.size * sizeof(double)));
  add_partials(device, partials, shape.groups, COMPARISON_SUMS, sums);
}

void VARIANT(penalty)(Device *device, const Vectors *vectors, int32_t first, int32_t count,
                      const float *weights, double *sums) {
  Kernel add = kernel_of(device, &measure_source, "add_penalties");
  LaunchShape shape = per_thread(add, count);
  shape.groups = smaller(shape.groups, 8L * device->units);
  double *partials = partials_for(device, shape.groups, 2);
  LAUNCH(device, add, shape, BUFFER(vector_at(vectors, first)), BUFFER((Real *)vectors->biases + first),
         BUFFER(weights + first), VALUE(int32_t, count), VALUE(int32_t, vectors->stride / 4),
         BUFFER(partials), ROOM(2 * shape.size * sizeof(double)));
  add_partials(device, partials, shape.groups, 2, sums);
}

void VARIANT(gram)(Device *device, const Vectors *vectors, int32_t first, int32_t count, double *gram) {
  enum { THREADS_PER_UNIT = 1024, SHORTEST_RUN = 256 };
  const int pitch = vectors->stride / 4, tiles = pitch * pitch, cells = vectors->stride * vectors->stride;
  const int64_t runs =
      smaller(divide_up(count, SHORTEST_RUN), divide_up((int64_t)THREADS_PER_UNIT * device->units, tiles));
  Kernel add = kernel_of(device, &measure_source, "add_outer_products");
  double *partials = partials_for(device, runs, cells);
  LAUNCH(device, add, per_thread(add, runs * tiles), BUFFER(vector_at(vectors, first)), VALUE(int32_t, count),
         VALUE(int32_t, pitch), VALUE(int32_t, (int32_t)runs), BUFFER(partials));
  add_partials(device, partials, runs, cells, gram);
}
