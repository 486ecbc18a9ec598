// Launches CCD++.
#include "factor/kernel.h"

// Two sums and a row for each thread, and the sum that is carried over.
static size_t sum_bytes(int size) { return (2 * size + 1) * sizeof(Fit) + size * sizeof(int32_t); }

// On a GPU, several work-groups have to fit in a unit.
int32_t VARIANT(band_width)(const Device *device) {
  enum { MOST_ON_A_GPU = 48 << 10 };
  int64_t bytes = (int64_t)opencl_local_bytes(device);
  if (!device->is_processor) bytes = smaller(bytes, MOST_ON_A_GPU);
  bytes -= (int64_t)sum_bytes(LARGEST_GROUP);
  return (int32_t)larger(1, smaller(NARROW_BAND, bytes / (int64_t)(SWEEP_COLUMNS * sizeof(Real)) - 1));
}

void VARIANT(rank_one)(Device *device, const RankOne *step) {
  const Bands *bands = &step->bands;
  const int32_t rows = step->ratings.rows, first_row = step->ratings.first_row;
  if (bands->groups == 0) return;
  bool has_window = bands->width <= VARIANT(band_width)(device);
  const Source *source = has_window ? &ccd_source : &ccd_without_window_source;
  Kernel sweep = kernel_of(device, source, "sweep_bands");
  // Whole waves, whether a unit holds 1, 2, 3, 4 or 6 groups.
  LaunchShape shape = launch_choose(
      &device->launches, TUNABLE_SWEEP, (LaunchShape){12L * device->units, usual_size(device, LARGEST_GROUP)},
      (LaunchLimits){divide_up(bands->groups, LARGEST_GROUP), 1, sweep.most_size, 1});
  size_t total = 0, cell_bytes = (size_t)bands->count * rows * sizeof(Fit);
  workspace_part(&total, cell_bytes);
  size_t spills = workspace_part(&total, shape.groups * sizeof(Fit));
  size_t spill_cells = workspace_part(&total, shape.groups * sizeof(int64_t));
  char *cells = device_workspace(device, total);
  if (!cells) return;
  if (step->own) opencl_zero(device, cells, cell_bytes);

  size_t window_bytes = has_window ? SWEEP_COLUMNS * (bands->width + 1) * sizeof(Real) : 0;
  LAUNCH(device, sweep, shape, BUFFER(bands->starts), VALUE(int32_t, bands->count),
         VALUE(int32_t, bands->width), BUFFER(bands->rows), VALUE(int32_t, rows), BUFFER(bands->indices),
         BUFFER(step->residuals), BUFFER((const Real *)step->removed.own + first_row),
         BUFFER((const Real *)step->restored.own + first_row), BUFFER(step->removed.other),
         BUFFER(step->restored.other), BUFFER(step->other), VALUE(int32_t, step->other_count),
         VALUE(int32_t, step->shifts), BUFFER(cells), BUFFER(cells + spills), BUFFER(cells + spill_cells),
         ROOM(sum_bytes(shape.size) + window_bytes));
  if (!step->own) return;
  Kernel add = kernel_of(device, &ccd_source, "add_spills"),
         finish = kernel_of(device, &ccd_source, "finish_fits");
  LAUNCH(device, add, per_thread(add, shape.groups), BUFFER(cells + spills), BUFFER(cells + spill_cells),
         VALUE(int32_t, (int32_t)shape.groups), BUFFER(cells));
  LAUNCH(device, finish, per_thread(finish, rows), BUFFER(cells), VALUE(int32_t, bands->count),
         VALUE(int32_t, rows), BUFFER(step->ratings.offsets), VALUE(Real, (Real)step->lambda),
         VALUE(int32_t, step->by_count), BUFFER((Real *)step->own + first_row));
}

void VARIANT(copy_column)(Device *device, const Vectors *vectors, int k, void *column, bool back) {
  Kernel copy = kernel_of(device, &ccd_source, "copy_cells");
  const void *ends[2] = {vector_at(vectors, 0) + k, column};
  const int32_t strides[2] = {vectors->stride, 1};
  LAUNCH(device, copy, per_thread(copy, vectors->count), BUFFER(ends[back]), VALUE(int32_t, strides[back]),
         BUFFER(ends[!back]), VALUE(int32_t, strides[!back]), VALUE(int32_t, vectors->count));
}
