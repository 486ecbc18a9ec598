// Chooses between the two ways to solve a row, and their shapes.
#include "factor/kernel.h"

enum { ROW_VECTORS = 5 };  // Of a Row, in local memory.

typedef struct {
  Kernel kernel;
  bool by_gram;
  int quads, least_size, most_size;
} Method;

static size_t room_bytes(const Method *method, int size) {
  // A Gram matrix: the stage or the parts of a product, and a rating for each thread. Without one: two sums
  // for each cell, and the weights of a batch.
  int64_t quads = method->by_gram ? (1 + GRAM_LOADS) * size
                                  : 2 * larger(size, method->quads) + divide_up(larger(size, LEAST_BATCH), 4);
  return (ROW_VECTORS * method->quads + quads) * 4 * sizeof(Real);
}

static Method method_with(Device *device, bool by_gram, int quads, int least_size) {
  Kernel kernel = kernel_of(device, by_gram ? &als_gram_source : &als_direct_source, "solve_rows");
  Method method = {kernel, by_gram, quads, least_size, kernel.most_size};
  while (method.most_size > 1 && room_bytes(&method, method.most_size) > kernel.local_bytes)
    method.most_size /= 2;
  return method;
}

// A Gram matrix needs a thread for each tile. It is no gain where threads take turns on a processor.
static Method choose_method(Device *device, int width) {
  int blocks = (int)divide_up(width, 8),
      least_size = (int)larger(blocks * (blocks + 1) / 2, larger(2 * blocks, GRAM_LOADS));
  if (!device->is_processor && least_size <= LARGEST_GROUP) {
    Method gram = method_with(device, true, 2 * blocks, least_size);
    if (least_size <= gram.most_size) return gram;
  }
  return method_with(device, false, (int)divide_up(width, 4), 1);
}

// The smallest group in which whole slices keep most threads busy.
static int thrifty_size(const Method *method) {
  const double busy_enough = 0.8;
  int slice = method->by_gram ? method->least_size : method->quads, lanes = method->kernel.lanes;
  for (int size = (int)round_up(slice, lanes); size < method->most_size; size += lanes)
    if (size - size % slice >= busy_enough * size) return size;
  return (int)round_up(slice, lanes);
}

static void solve_segments(Device *device, const Solve *solve, const Method *method, const Real *base,
                           LaunchShape shape, int32_t first, int32_t end) {
  const View *view = &solve->view;
  const Matrix *ratings = &view->ratings;
  LAUNCH(device, method->kernel, shape, BUFFER(ratings->schedule.segments + first),
         VALUE(int32_t, end - first), BUFFER(ratings->offsets), BUFFER(ratings->indices),
         BUFFER(ratings->values), BUFFER(vector_at(&view->own, ratings->first_row)),
         BUFFER((Real *)view->own.biases + ratings->first_row), BUFFER(view->other.values),
         BUFFER(view->other.biases), BUFFER(base), VALUE(int32_t, method->quads),
         VALUE(int32_t, view->own.stride / 4), VALUE(Terms, terms_of(&view->objective)),
         VALUE(Real, (Real)solve->tolerance), VALUE(int32_t, solve->step_limit),
         ROOM(room_bytes(method, shape.size)));
}

// The rows, from the longest, on which a small group would still be at work when all others are done.
static int32_t count_long_rows(const Device *device, const Matrix *ratings) {
  enum { SHARES_PER_UNIT = 64, LEAST_CLASS = 9 };
  int length_class = LEAST_CLASS;
  while (length_class < LENGTH_CLASSES - 1 &&
         2L << length_class < ratings->count / device->units / SHARES_PER_UNIT)
    length_class++;
  return device->is_processor ? 0 : ratings->schedule.at_least[length_class];
}

int64_t VARIANT(segment_limit)(const Device *device, const View *view) { return INT32_MAX; }

void VARIANT(solve)(Device *device, const Solve *solve) {
  const Vectors *own = &solve->view.own;
  int32_t count = solve->view.ratings.schedule.count, cells = own->stride * own->stride;
  if (count == 0) return;
  Real *base = solve->gram ? device_workspace(device, cells * sizeof(Real)) : NULL;
  if (base) {
    Kernel narrow = kernel_of(device, &measure_source, "narrow");
    LAUNCH(device, narrow, per_thread(narrow, cells), BUFFER(solve->gram), VALUE(int32_t, cells),
           BUFFER(base));
  }
  Method method = choose_method(device, own->width);
  int32_t long_rows = count_long_rows(device, &solve->view.ratings);
  solve_segments(device, solve, &method, base, (LaunchShape){long_rows, method.most_size}, 0, long_rows);
  // A processor hands out runs of groups, so there the rows are dealt round to even them out.
  LaunchShape usual = {(device->is_processor ? 16L : 1024L) * device->units,
                       usual_size(device, thrifty_size(&method))};
  LaunchShape shape =
      launch_choose(&device->launches, tunable_als(own->width), usual,
                    (LaunchLimits){count - long_rows, method.least_size, method.most_size, 1});
  solve_segments(device, solve, &method, base, shape, long_rows, count);
}
