// The best candidates for each query, without ever storing all the scores.
#pragma once

#include "core/device.h"
#include "core/kernels.h"

// How many queries to give search_run at once.
int64_t search_batch(const Search *search);

// Serves the queries `numbers`, and leaves count × top results in `arena`. The search's own numbers, count
// and results are not used. Adds the time spent on scoring alone to `seconds`.
Status search_run(Device *device, Arena *arena, Search search, const int32_t *numbers, int64_t count,
                  Ranked **results, double *seconds);

const CoreKernels *core_kernels(const Device *device);
