#include "core/search.h"

#include "core/cpu/backend.h"
#include "core/progress.h"

// What a batch's results and packed queries may take.
enum { BATCH_BYTES = 512 << 20 };

KERNEL_TABLE(CoreKernels, core_kernels_single)

const CoreKernels *core_kernels(const Device *device) { return core_kernels_single_on(device); }

int64_t search_batch(const Search *search) {
  return larger(
      1, BATCH_BYTES / (int64_t)(search->top * sizeof(Ranked) + search->queries.stride * sizeof(float)));
}

Status search_run(Device *device, Arena *arena, Search search, const int32_t *numbers, int64_t count,
                  Ranked **results, double *seconds) {
  SCOPED Arena memory = {.device = device};
  *results = NEW(arena, Ranked, count * search.top);
  TRY(arena_status(arena));
  if (count == 0) return NULL;
  search.count = (int32_t)count;
  search.numbers = device_view(&memory, numbers, count, sizeof *numbers);
  search.results = device_is_gpu(device) ? NEW(&memory, Ranked, count * search.top) : *results;
  TRY(arena_status(&memory));
  TRY(device_finish(device));
  double started = clock_seconds();
  core_kernels(device)->search(device, &search);
  TRY(device_finish(device));
  *seconds += clock_seconds() - started;
  if (!device_is_gpu(device)) return NULL;
  return device_download(device, *results, search.results, 0, count * search.top * sizeof(Ranked));
}
