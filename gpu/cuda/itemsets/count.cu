// Counts the pairs of a batch of classes: dense ones as products of bit matrices, sparse ones from their
// rows.
#include "itemsets/kernels.h"
#include "launch.cuh"

// Neighbouring classes have most of their items in common, so a large block finds most bitmaps in its cache.
constexpr int TILE_WARPS = 16, SCAN_THREADS = 256;
// A step takes one vector of each row, 16 bytes for each of four lanes. A warp's load of the path is a stage.
constexpr int STEP_LANES = 4, STAGE_STEPS = WARP / STEP_LANES;

__device__ inline uint4 operator&(uint4 a, uint4 b) { return {a.x & b.x, a.y & b.y, a.z & b.z, a.w & b.w}; }

// c (16 × 8) += the bits that rows `top` and `bottom` share with `columns`, over 256 places. Lane 4 g + q
// gives 64 bits of rows g and g + 8 and of column g, and gets columns 2q and 2q + 1 of those rows.
__device__ inline void count_shared(int (&c)[4], uint2 top, uint2 bottom, uint2 columns) {
#if __CUDA_ARCH__ >= 800
  asm("mma.sync.aligned.m16n8k256.row.col.s32.b1.b1.s32.and.popc {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
      "{%0,%1,%2,%3};"
      : "+r"(c[0]), "+r"(c[1]), "+r"(c[2]), "+r"(c[3])
      : "r"(top.x), "r"(bottom.x), "r"(top.y), "r"(bottom.y), "r"(columns.x), "r"(columns.y));
#else
  int quarter = lane_number() % STEP_LANES;
#pragma unroll
  for (int column = 0; column < 8; column++) {
    unsigned x = __shfl_sync(ALL_LANES, columns.x, STEP_LANES * column + quarter);
    unsigned y = __shfl_sync(ALL_LANES, columns.y, STEP_LANES * column + quarter);
    int both = __popc(top.x & x) + __popc(top.y & y) + ((__popc(bottom.x & x) + __popc(bottom.y & y)) << 16);
    both = team_sum(both, STEP_LANES);
    if (column / 2 != quarter) continue;
    c[column % 2] += both & 0xffff;
    c[2 + column % 2] += both >> 16;
  }
#endif
}

__device__ inline void count_shared(int (&c)[4], uint4 top, uint4 bottom, uint4 columns) {
  count_shared(c, uint2{top.x, top.y}, uint2{bottom.x, bottom.y}, uint2{columns.x, columns.y});
  count_shared(c, uint2{top.z, top.w}, uint2{bottom.z, bottom.w}, uint2{columns.z, columns.w});
}

// The last request whose units start at or before `unit`.
__device__ inline Request request_of(const Batch &batch, int32_t Request::*start, int unit) {
  int low = 0;
  for (int count = batch.count; count > 1; count -= count / 2)
    if (batch.requests[low + count / 2].*start <= unit) low += count / 2;
  return batch.requests[low];
}

struct Tile {
  const Node *node;
  const uint4 *bits;
  int64_t stride;  // Of a bitmap, in loads.
  // This lane's place in the bitmaps of children g and g + 8, and of columns g and g + 8. Null for none.
  const uint4 *children[2], *columns[2];
  int counts[2][4];
};

__device__ inline uint4 load(const uint4 *row, int64_t at, bool wanted) {
  return row && wanted ? __ldg(row + at) : uint4{};
}

// Most classes are small. SIDE is 1 for a tile within 8 × 8, and a DIAGONAL one's children are its columns.
template <int SIDE, bool DIAGONAL>
__device__ inline void count_stages(Tile &tile, uint4 *mask, int64_t first, int64_t end) {
  const int32_t *path = node_path(tile.node);
  int path_size = tile.node->path_size, lane = lane_number();
  for (int64_t stage = first; stage < end; stage += WARP) {
    uint4 inside = stage + lane < end ? uint4{~0U, ~0U, ~0U, ~0U} : uint4{};
#pragma unroll 4
    for (int i = 0; i < path_size; i++)
      inside = inside & load(tile.bits + path[i] * tile.stride, stage + lane, stage + lane < end);
    __syncwarp();
    mask[lane] = inside;
    __syncwarp();
#pragma unroll 8 / SIDE / SIDE
    for (int step = 0; step < STAGE_STEPS; step++) {
      int64_t at = stage + STEP_LANES * step;
      uint4 children[2] = {}, columns[2] = {}, held = mask[STEP_LANES * step + lane % STEP_LANES];
#pragma unroll
      for (int half = 0; half < SIDE; half++) {
        columns[half] = load(tile.columns[half], at, at < end);
        children[half] = held & (DIAGONAL ? columns[half] : load(tile.children[half], at, at < end));
      }
#pragma unroll
      for (int half = 0; half < SIDE; half++)
        count_shared(tile.counts[half], children[0], children[1], columns[half]);
    }
  }
}

// A warp counts one tile over one slice of the transactions.
__global__ __launch_bounds__(TILE_WARPS *WARP, 2) void count_tiles(Batch batch, int blocks_per_slice,
                                                                   int64_t slice_loads) {
  __shared__ uint4 masks[TILE_WARPS][WARP];
  int unit = blockIdx.x % blocks_per_slice * TILE_WARPS + warp_number();
  if (unit >= batch.tiles) return;
  Request request = request_of(batch, &Request::tile, unit);
  Tile tile = {(const Node *)(batch.nodes + request.node), (const uint4 *)batch.bitmaps.bits,
               batch.bitmaps.words / 2};
  int across = (int)divide_up(request.reach, TILE);
  int top = tile.node->first + (unit - request.tile) / across * TILE,
      left = (unit - request.tile) % across * TILE;
  int bottom = min(top + TILE, request.end);
  if (!request.guarded && left >= bottom - 1) return;

  int group = lane_number() / STEP_LANES, quarter = lane_number() % STEP_LANES;
  int right = min(left + TILE, max(request.reach, top == left ? bottom : 0));
  auto bitmap = [&](int column, int end) {
    return column < end ? tile.bits + node_item(tile.node, column) * tile.stride + quarter : nullptr;
  };
#pragma unroll
  for (int half = 0; half < 2; half++) {
    tile.children[half] = bitmap(top + 8 * half + group, bottom);
    tile.columns[half] = bitmap(left + 8 * half + group, right);
  }
  int64_t first = blockIdx.x / blocks_per_slice * slice_loads,
          end = smaller(first + slice_loads, tile.stride);
  uint4 *mask = masks[warp_number()];
  if (top != left)
    count_stages<2, false>(tile, mask, first, end);
  else if (right - left > 8)
    count_stages<2, true>(tile, mask, first, end);
  else
    count_stages<1, true>(tile, mask, first, end);

#pragma unroll
  for (int i = 0; i < 8; i++) {
    int child = top + group + i / 2 % 2 * 8, column = left + i / 4 * 8 + 2 * quarter + i % 2;
    int count = tile.counts[i / 4][i % 4];
    if (count && child < bottom && column < (request.guarded ? request.reach : child))
      atomicAdd(batch.cells + request.cell + (int64_t)(child - tile.node->first) * request.reach + column,
                (double)count);
  }
}

// The node's column for an item, or -1.
__device__ inline int column_of(const Node *node, int32_t item) {
  const int32_t *items = node_items(node);
  int low = 0;
  for (int count = node->width; count > 1; count -= count / 2)
    if (items[low + count / 2] <= item) low += count / 2;
  return items[low] == item ? low : -1;
}

__device__ inline bool has_path(const Node *node, const int32_t *row) {
  for (int i = node->path_size - 1; i >= 0; i--) {
    const int32_t *at = row, item = node_path(node)[i];
    while (*at < item) at++;
    if (*at != item) return false;
  }
  return true;
}

__device__ inline void count_row(const Node *node, const Request &request, const int32_t *row,
                                 double *cells) {
  int32_t last_child = node_items(node)[request.end - 1], last_column = node_items(node)[request.reach - 1];
  for (const int32_t *a = row; *a <= last_child; a++) {
    int child = column_of(node, *a);
    if (child < node->first) continue;
    for (const int32_t *b = row; request.guarded ? *b <= last_column : b < a; b++) {
      int column = column_of(node, *b);
      if (column >= 0 && b != a)
        atomicAdd(cells + (int64_t)(child - node->first) * request.reach + column, 1.0);
    }
  }
}

// A block goes through a slice of the rows that have the path's rarest item, or a child of the root.
__global__ __launch_bounds__(SCAN_THREADS) void count_scans(Batch batch, int slices) {
  int unit = blockIdx.x / slices;
  Request request = request_of(batch, &Request::scan, unit);
  const Node *node = (const Node *)(batch.nodes + request.node);
  int32_t item = node->path_size ? node_rarest(node) : node->first + unit - request.scan;
  double *cells = batch.cells + request.cell + (int64_t)(unit - request.scan) * request.reach;
  const Lists &lists = batch.lists;
  for (int64_t at = lists.starts[item] + blockIdx.x % slices * SCAN_THREADS + threadIdx.x;
       at < lists.starts[item + 1]; at += slices * SCAN_THREADS) {
    const int32_t *row = lists.entries + lists.rows[at];
    if (!node->path_size)
      for (; *row < (request.guarded ? request.reach : item); row++) atomicAdd(cells + *row, 1.0);
    else if (has_path(node, row))
      count_row(node, request, row, cells);
  }
}

static void count(Device *device, const Batch *batch) {
  // Small batches are sliced until the device is full several times over. Large ones are sliced too, so
  // that the warps of a block stay near each other, and a slice of all bitmaps stays in the L2 cache.
  constexpr int64_t BLOCKS_PER_UNIT = 16, LONGEST_SLICE = 64 * WARP, MOST_SCAN_SLICES = 64;
  int64_t wanted = BLOCKS_PER_UNIT * device->units;
  if (!batch->continues) cuda_zero(device, batch->cells, batch->cell_count * sizeof(double));
  if (batch->tiles) {
    int64_t blocks = divide_up(batch->tiles, TILE_WARPS), loads = batch->bitmaps.words / 2;
    int64_t slice = smaller(LONGEST_SLICE, round_up(divide_up(loads, divide_up(wanted, blocks)), 4 * WARP));
    launch(device, count_tiles, {blocks * divide_up(loads, slice), TILE_WARPS * WARP}, *batch, (int)blocks,
           slice);
  }
  if (batch->scans) {
    int slices = (int)smaller(MOST_SCAN_SLICES, divide_up(4 * wanted, batch->scans));
    launch(device, count_scans, {(int64_t)batch->scans * slices, SCAN_THREADS}, *batch, slices);
  }
}

extern "C" __attribute__((visibility("default"))) const ItemsetKernels itemset_kernels = {count};
