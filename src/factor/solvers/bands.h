#pragma once

#include "core/placement.h"
#include "factor/kernels.h"

// Cuts a matrix with `columns` columns into bands no wider than `widest`, on the arena's device. A matrix
// so sparse that its segments would be tiny stays one band.
Status bands_create(Arena *arena, const Sparse *matrix, int32_t columns, int32_t widest, int32_t task_count,
                    Bands *bands);
