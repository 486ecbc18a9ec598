// Launches the kernels of core/kernels.h.
#include "core/kernels.h"
#include "core/tile.h"
#include "core/variant.h"
#include "launch.h"

// A GPU that also drives a screen stops a kernel after a few seconds.
static const double PRODUCTS_PER_LAUNCH_AND_UNIT = 1e10;

static void pack_tiles(Device *device, const Search *search, const Vectors *vectors, const int32_t *numbers,
                       int32_t count, void *packed) {
  Kernel kernel = opencl_kernel(device, &search_source, search->precision, "pack_rows");
  LAUNCH(device, kernel, per_thread(kernel, round_up(count, TILE_ROWS)), BUFFER(vectors->values),
         VALUE(int32_t, vectors->width), VALUE(int32_t, vectors->stride), BUFFER(numbers),
         VALUE(int32_t, numbers != NULL), VALUE(int32_t, count), VALUE(int32_t, search->by_cosine),
         BUFFER(packed));
}

static int64_t queries_at_once(const Device *device, const Search *search, size_t candidate_bytes) {
  const int64_t width = search->queries.width, to_fill_a_unit = 1024;
  int64_t by_time = larger(to_fill_a_unit,
                           (int64_t)PRODUCTS_PER_LAUNCH_AND_UNIT / width / (search->candidates.count + 1L)) *
                    device->units;
  int64_t by_room =
      ((int64_t)device->buffer_limit - (int64_t)candidate_bytes) / 2 / (width * (int64_t)sizeof(float));
  return round_up(larger(1, smaller(search->count, smaller(by_time, by_room))), TILE_ROWS);
}

static void search_all(Device *device, const Search *search) {
  const int width = search->queries.width;
  size_t total = 0;
  workspace_part(&total, round_up(search->candidates.count, TILE_ROWS) * width * sizeof(float));
  const int64_t batch = queries_at_once(device, search, total);
  size_t queries = workspace_part(&total, batch * width * sizeof(float));
  char *room = device_workspace(device, total);
  if (!room) return;
  pack_tiles(device, search, &search->candidates, NULL, search->candidates.count, room);
  Kernel kernel = opencl_kernel(device, &search_source, search->precision, "search_queries");
  for (int64_t first = 0; first < search->count; first += batch) {
    int32_t count = (int32_t)smaller(batch, search->count - first);
    pack_tiles(device, search, &search->queries, search->numbers + first, count, room + queries);
    LAUNCH(device, kernel, per_thread(kernel, count), BUFFER(room + queries), BUFFER(search->numbers + first),
           VALUE(int32_t, count), BUFFER(room), BUFFER(search->offsets),
           VALUE(int32_t, search->candidates.count), VALUE(int32_t, width), BUFFER(search->excluded.offsets),
           BUFFER(search->excluded.indices), VALUE(int32_t, search->excluded.first_row),
           VALUE(int32_t, search->excluded.offsets != NULL), VALUE(int32_t, search->top),
           BUFFER(search->results + first * search->top));
  }
}

static void pack_listed(Device *device, const Packing *packing) {
  Kernel kernel = opencl_kernel(device, &search_source, PRECISION_SINGLE, "move_listed");
  LAUNCH(device, kernel, per_thread(kernel, packing->count * packing->words), BUFFER(packing->buffer),
         BUFFER(packing->packed), BUFFER(packing->rows), VALUE(int64_t, packing->count),
         VALUE(int32_t, packing->words), VALUE(int32_t, packing->back));
}

__attribute__((visibility("default"))) const CoreKernels VARIANT(core_kernels) = {search_all, pack_listed};
