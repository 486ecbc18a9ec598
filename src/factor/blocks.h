// A matrix on a device, in blocks of rows that a conveyor brings in turn. Where all fits, there is one block.
#pragma once

#include "core/placement.h"
#include "io/depot/conveyor.h"

typedef struct {
  Matrix matrix;  // Its offsets and schedule stay on the device.
  Sparse host;    // Only the offsets.
  Load load;
} Block;

typedef struct {
  Conveyor *conveyor;
  Block *blocks;
  int count;
  int64_t most_entries, most_rows;  // Of any block.
} Blocks;

// The blocks are the windows of `host` by the conveyor's size. As with device_view, `host` has to outlive
// them. Without `with_entries` they have only offsets.
Status blocks_create(Conveyor *conveyor, Arena *memory, Arena *device_memory, const Sparse *host,
                     bool with_entries, Blocks *blocks);

// Makes the block's matrix fit for a kernel, until the next is brought.
Status blocks_bring(const Blocks *blocks, int index);
