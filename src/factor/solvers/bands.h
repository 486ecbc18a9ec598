#pragma once

#include "core/placement.h"
#include "factor/kernels.h"

static inline int64_t band_index_bytes(int32_t width) { return width <= NARROW_BAND ? 2 : 4; }

// Lays a matrix with `columns` columns out in bands no wider than `widest`, on the host. A matrix
// so sparse that its groups would be mostly filling gets wider ones. `residuals` has a real on the host for
// each rating, and `banded` receives those in the bands' order.
Status bands_create(Arena *arena, const Sparse *matrix, int32_t columns, int32_t widest, Precision precision,
                    const void *residuals, Bands *bands, void **banded);
