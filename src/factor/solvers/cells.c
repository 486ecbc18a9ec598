#include "factor/solvers/cells.h"

#include "core/random.h"

typedef struct {
  const Sparse *ratings;
  int64_t *bounds;    // Each worker's rows.
  int32_t *block_of;  // By item. Every rank's range of items is cut into the grid's blocks.
  int64_t *next;      // By worker and block: at first a count, then where the cell's next rating goes.
  int64_t pitch;
  Entries entries;
} Draft;

static void assign_blocks(const Run *run, int blocks, int64_t *bounds, int32_t *block_of) {
  const Share *items = &run->problem->shares[ITEMS];
  for (int rank = 0; rank < run->link->comm->size; rank++) {
    bounds_balance(items->counts, items->bounds[rank], items->bounds[rank + 1], blocks, bounds);
    for (int block = 0; block < blocks; block++)
      for (int64_t item = bounds[block]; item < bounds[block + 1]; item++)
        block_of[item] = rank * blocks + block;
  }
}

static void count_cells(const Draft *draft, int64_t worker) {
  const Sparse *ratings = draft->ratings;
  int64_t *counts = draft->next + worker * draft->pitch, end = ratings->offsets[draft->bounds[worker + 1]];
  for (int64_t at = ratings->offsets[draft->bounds[worker]]; at < end; at++)
    counts[draft->block_of[ratings->indices[at]]]++;
}

// Shuffles as it fills: the rating takes a random place among its user's in the cell, which start at `first`.
static void insert(const Entries *cells, int64_t first, int64_t end, uint64_t random, int32_t user,
                   int32_t item, float value) {
  int64_t at = first + (int64_t)((random >> 32) * (uint64_t)(end - first + 1) >> 32);
  entries_put(cells, end, cells, at);
  cells->rows[at] = user;
  cells->columns[at] = item;
  cells->values[at] = value;
}

static void fill_cells(const Draft *draft, int64_t worker, int64_t seed) {
  const Sparse *ratings = draft->ratings;
  int64_t *next = draft->next + worker * draft->pitch;
  for (int64_t row = draft->bounds[worker]; row < draft->bounds[worker + 1]; row++) {
    int32_t user = ratings->first_row + (int32_t)row, present = -1;
    for (int64_t at = ratings->offsets[row], first = 0; at < ratings->offsets[row + 1]; at++) {
      int32_t item = ratings->indices[at], block = draft->block_of[item];
      if (block != present) first = next[present = block];
      insert(&draft->entries, first, next[block]++, random_bits(seed, RANDOM_ORDER, user, item), user, item,
             ratings->values[at]);
    }
  }
}

// The cells lie in the order range, worker, block. A range's starts count from its own first rating.
static void place_cells(const Draft *draft, Grid grid, int ranges, int64_t *starts) {
  for (int64_t range = 0, at = 0; range < ranges; range++) {
    int64_t first = at;
    for (int64_t worker = 0; worker < grid.workers; worker++)
      for (int64_t block = 0; block < grid.blocks; block++) {
        int64_t *next = &draft->next[worker * draft->pitch + range * grid.blocks + block], count = *next;
        *starts++ = (*next = at) - first;
        at += count;
      }
    *starts++ = at - first;
  }
}

static Status put_range(Run *run, const Entries *entries, int64_t first, const int64_t *starts,
                        Cells *cells) {
  Conveyor *conveyor = &run->problem->conveyor;
  Arena *memory = &run->device_memory;
  int64_t count = (int64_t)cells->grid.workers * cells->grid.blocks,
          bytes = starts[count] * (int64_t)sizeof(int32_t);
  TRY(conveyor_put(conveyor, memory, &cells->load, &cells->starts, starts,
                   (count + 1) * (int64_t)sizeof *starts));
  TRY(conveyor_put(conveyor, memory, &cells->load, &cells->rows, entries->rows + first, bytes));
  TRY(conveyor_put(conveyor, memory, &cells->load, &cells->columns, entries->columns + first, bytes));
  return conveyor_put(conveyor, memory, &cells->load, &cells->values, entries->values + first, bytes);
}

Status cells_create(Run *run, const Sparse *ratings, Grid grid, Cells *cells, int64_t pitch) {
  SCOPED Arena scratch = {0};
  Arena *keeper = conveyor_copies(&run->problem->conveyor) ? &scratch : &run->memory;
  int ranges = run->link->comm->size;
  int64_t count = ratings->count, range_starts = (int64_t)grid.workers * grid.blocks + 1;
  // The workers' counts are a cache line apart.
  Draft draft = {ratings, NEW(&scratch, int64_t, grid.workers + 1),
                 NEW(&scratch, int32_t, run->model->vectors[ITEMS].count),
                 .pitch = (int64_t)ranges * grid.blocks + 8,
                 .entries = {count, NEW(keeper, int32_t, count), NEW(keeper, int32_t, count),
                             NEW(keeper, float, count), NULL}};
  draft.next = NEW(&scratch, int64_t, grid.workers * draft.pitch);
  int64_t *starts = NEW(keeper, int64_t, ranges * range_starts),
          *room = NEW(&scratch, int64_t, grid.blocks + 1);
  TRY(status_first(arena_status(keeper), arena_status(&scratch)));
  assign_blocks(run, grid.blocks, room, draft.block_of);
  bounds_balance(run->problem->shares[USERS].counts + ratings->first_row, 0, ratings->rows, grid.workers,
                 draft.bounds);
#pragma omp parallel for schedule(dynamic)
  for (int64_t worker = 0; worker < grid.workers; worker++) count_cells(&draft, worker);
  place_cells(&draft, grid, ranges, starts);
#pragma omp parallel for schedule(dynamic)
  for (int64_t worker = 0; worker < grid.workers; worker++)
    fill_cells(&draft, worker, run->problem->job->options.seed);
  for (int64_t range = 0, first = 0; range < ranges; range++, starts += range_starts) {
    cells[range * pitch].grid = grid;
    TRY(put_range(run, &draft.entries, first, starts, &cells[range * pitch]));
    first += starts[range_starts - 1];
  }
  return NULL;
}
