// Device buffers in a checkpoint. A slab's `values` is where its row `first` lies on the device.
#pragma once

#include "core/device.h"
#include "io/hdf5/source.h"
#include "io/hdf5/store.h"

// Every rank stores its rows, and together they store all. A GPU's pass through `arena`.
Status buffer_store(Store *store, Arena *arena, Device *device, const char *name, Slab slab);
// Any rows, whoever stored them.
Status buffer_recall(const Source *source, Device *device, const char *name, Slab slab);
