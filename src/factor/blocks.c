#include "factor/blocks.h"

#include <string.h>

static Status add_entries(Conveyor *conveyor, Arena *device_memory, const Windows *windows, Block *block) {
  const Rack *rack = windows->matrix->rack;
  const void *arrays[] = {[RACK_COLUMNS] = windows->part.indices, [RACK_VALUES] = windows->part.values};
  void *pointers[] = {[RACK_COLUMNS] = &block->matrix.indices, [RACK_VALUES] = &block->matrix.values};
  for (RackArray array = RACK_COLUMNS; array <= RACK_VALUES; array++) {
    int64_t bytes = windows->part.count * rack_unit(array);
    if (rack)
      conveyor_refer(&block->load, pointers[array], rack_place(rack, array, windows->at), bytes);
    else
      TRY(conveyor_put(conveyor, device_memory, &block->load, pointers[array], arrays[array], bytes));
  }
  return NULL;
}

Status blocks_create(Conveyor *conveyor, Arena *memory, Arena *device_memory, const Sparse *host,
                     bool with_entries, Blocks *blocks) {
  int count = 1;
  for (int32_t row = 0; (row = window_end(host, row, conveyor->block_entries)) < host->rows;) count++;
  *blocks = (Blocks){conveyor, .blocks = NEW(memory, Block, count)};
  SCOPED_WINDOWS Windows windows = {host, .most = conveyor->block_entries, .only_offsets = true};
  while (windows_next(&windows)) {
    const Sparse *part = &windows.part;
    int64_t *offsets = part->offsets == host->offsets ? host->offsets : NEW(memory, int64_t, part->rows + 1);
    TRY(arena_status(memory));
    if (offsets != part->offsets) memcpy(offsets, part->offsets, (part->rows + 1) * sizeof *offsets);
    Block *block = &blocks->blocks[blocks->count++];
    block->host = (Sparse){part->first_row, part->rows, part->count, .offsets = offsets};
    TRY(matrix_place(device_memory, &block->host, &block->matrix));
    if (with_entries) TRY(add_entries(conveyor, device_memory, &windows, block));
    blocks->most_entries = larger(blocks->most_entries, part->count);
    blocks->most_rows = larger(blocks->most_rows, part->rows);
  }
  return windows_status(&windows);
}

Status blocks_bring(const Blocks *blocks, int index) {
  const Block *block = &blocks->blocks[index];
  return conveyor_bring(blocks->conveyor, &block->load, index + 1 < blocks->count ? &block[1].load : NULL);
}
