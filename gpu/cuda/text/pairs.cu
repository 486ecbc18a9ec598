// Sums rows of the co-occurrence matrix from the windows around their words. Frequent words' rows are summed
// in a dense array; the others' pairs are sorted. A cell is row × words + column, from the first row.
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#include <cub/block/block_scan.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_select.cuh>

#include "text/algorithms.cuh"
#include "text/builds.h"

namespace {

constexpr int THREADS = 256, DISTANCE_BITS = 14;
static_assert(WINDOW_LIMIT < 1 << DISTANCE_BITS);
static_assert((uint64_t)PIECE_ROWS_LIMIT * VOCABULARY_LIMIT <= UINT64_MAX >> DISTANCE_BITS);

// Each token takes a place from the end of its word's range. The lanes that share a word ask together.
template <bool PLACING>
__global__ void take_places(Occurrences occurrences) {
  int64_t position = thread_number();
  int32_t token = position < occurrences.count ? occurrences.tokens[position] : DOCUMENT_END;
  unsigned peers = __match_any_sync(ALL_LANES, token);
  if (token < 0) return;
  int before = __popc(peers & ((1U << lane_number()) - 1)), end = 0;
  if (before == 0)
    end = atomicAdd(&occurrences.starts[token_word(token)], PLACING ? -__popc(peers) : __popc(peers));
  if (PLACING) occurrences.positions[__shfl_sync(peers, end, __ffs(peers) - 1) - 1 - before] = position;
}

__device__ uint64_t row_cell(const Occurrences &occurrences, int32_t position, int32_t first_row) {
  return (uint64_t)(token_word(occurrences.tokens[position]) - first_row) * occurrences.words;
}

// A block's occurrences are mostly of one word, whose hottest contexts are combined in shared memory.
constexpr int HOT_COLUMNS = 2048, BLOCK_OCCURRENCES = 2048;
__global__ void add_to_cells(Occurrences occurrences, int32_t begin, int32_t end, int32_t first_row,
                             uint64_t *cells) {
  __shared__ uint64_t hot[HOT_COLUMNS];
  for (int column = threadIdx.x; column < HOT_COLUMNS; column += THREADS) hot[column] = 0;
  __syncthreads();
  begin += blockIdx.x * BLOCK_OCCURRENCES;
  end = min(end, begin + BLOCK_OCCURRENCES);
  uint64_t hot_row = row_cell(occurrences, occurrences.positions[begin], first_row);
  for (int32_t i = begin + threadIdx.x; i < end; i += THREADS) {
    int32_t position = occurrences.positions[i];
    uint64_t row = row_cell(occurrences, position, first_row);
    FOR_EACH_CONTEXT(&occurrences, position, context, distance) {
      if (row == hot_row && context < HOT_COLUMNS)
        shared_add(&hot[context], occurrences.weights[distance]);
      else
        shared_add(&cells[row + context], occurrences.weights[distance]);
    }
  }
  __syncthreads();
  for (int column = threadIdx.x; column < HOT_COLUMNS; column += THREADS)
    if (hot[column]) shared_add(&cells[hot_row + column], hot[column]);
}

// A key is a cell above a distance.
__global__ void list_keys(Occurrences occurrences, int32_t begin, int32_t end, int32_t first_row,
                          uint64_t *keys, uint64_t *count) {
  using Scan = cub::BlockScan<int, THREADS>;
  __shared__ Scan::TempStorage scan;
  __shared__ uint64_t block_start;
  bool is_active = begin + thread_number() < end;
  int32_t position = occurrences.positions[is_active ? begin + thread_number() : begin];
  int mine = 0, before, total;
  FOR_EACH_CONTEXT(&occurrences, position, context, distance) mine += is_active && context >= 0;
  Scan(scan).ExclusiveSum(mine, before, total);
  if (threadIdx.x == 0) block_start = shared_add(count, total);
  __syncthreads();
  if (!is_active) return;
  uint64_t *key = keys + block_start + before, row = row_cell(occurrences, position, first_row);
  FOR_EACH_CONTEXT(&occurrences, position, context, distance) *key++ =
      (row + context) << DISTANCE_BITS | distance;
}

// From the rising list of the cells that are not zero. Their sums are in `dense`, or in place already.
__global__ void finish_rows(RowSums rows, int32_t words, const int64_t *cells, const uint64_t *count,
                            const uint64_t *dense) {
  int64_t total = *count;
  for (int64_t i = thread_number(); i < total; i += thread_count()) {
    rows.columns[i] = cells[i] % words;
    if (dense) rows.sums[i] = dense[cells[i]];
  }
  for (int64_t row = thread_number(); row <= rows.rows; row += thread_count())
    rows.offsets[row] =
        total == 0 || cells[0] >= row * words ? 0 : range_of(cells, total, row * words - 1) + 1;
}

struct IsSet {
  const uint64_t *cells;
  __device__ bool operator()(int64_t cell) const { return cells[cell] != 0; }
};
struct CellOf {
  __host__ __device__ int64_t operator()(uint64_t key) const { return key >> DISTANCE_BITS; }
};
struct WeightOf {
  const uint64_t *weights;
  __host__ __device__ uint64_t operator()(uint64_t key) const { return weights[key % (1 << DISTANCE_BITS)]; }
};
struct Add {
  __host__ __device__ uint64_t operator()(uint64_t a, uint64_t b) const { return a + b; }
};

// Two arrays of `room` elements, a count, and CUB's scratch.
struct Piece {
  Device *device;
  const Occurrences &occurrences;
  int32_t begin, end;
  const RowSums &rows;
  int room;
  uint64_t *first, *second, *count;
  void *scratch;

  bool allocate(size_t scratch_bytes) {
    size_t total = 0;
    size_t parts[] = {workspace_part(&total, sizeof *count), workspace_part(&total, room * sizeof *first),
                      workspace_part(&total, room * sizeof *second), workspace_part(&total, scratch_bytes)};
    // Pieces differ a little in size, and a new workspace waits for the device.
    char *workspace =
        (char *)device_workspace(device, total > device->workspace_bytes ? total + total / 8 : total);
    if (!workspace) return false;
    count = (uint64_t *)(workspace + parts[0]);
    first = (uint64_t *)(workspace + parts[1]);
    second = (uint64_t *)(workspace + parts[2]);
    scratch = workspace + parts[3];
    return true;
  }

  void finish(const uint64_t *cells, const uint64_t *dense) const {
    launch(device, finish_rows, strided(device, room + rows.rows), rows, occurrences.words,
           (const int64_t *)cells, count, dense);
  }
};

void sum_densely(Piece piece) {
  Device *device = piece.device;
  auto select = [&](void *scratch, size_t &bytes) {
    return cub::DeviceSelect::If(scratch, bytes, thrust::counting_iterator<int64_t>(0), piece.second,
                                 piece.count, piece.room, IsSet{piece.first}, stream_of(device));
  };
  size_t bytes = scratch_for(device, select);
  if (!piece.allocate(bytes)) return;
  cuda_zero(device, piece.first, piece.room * sizeof *piece.first);
  launch(device, add_to_cells, {divide_up(piece.end - piece.begin, BLOCK_OCCURRENCES), THREADS},
         piece.occurrences, piece.begin, piece.end, piece.rows.first, piece.first);
  cuda_check(device, select(piece.scratch, bytes));
  piece.finish(piece.second, piece.first);
}

void sum_by_sorting(Piece piece) {
  Device *device = piece.device;
  cub::DoubleBuffer<uint64_t> keys;
  uint64_t count = piece.room;
  int cell_bits = 64 - __builtin_clzll((uint64_t)piece.rows.rows * piece.occurrences.words);
  auto sort = [&](void *scratch, size_t &bytes) {
    return cub::DeviceRadixSort::SortKeys(scratch, bytes, keys, (int)count, DISTANCE_BITS,
                                          DISTANCE_BITS + cell_bits, stream_of(device));
  };
  auto reduce = [&](void *scratch, size_t &bytes) {
    return cub::DeviceReduce::ReduceByKey(
        scratch, bytes, thrust::make_transform_iterator(keys.Current(), CellOf{}),
        (int64_t *)keys.Alternate(),
        thrust::make_transform_iterator(keys.Current(), WeightOf{piece.occurrences.weights}), piece.rows.sums,
        piece.count, Add{}, (int)count, stream_of(device));
  };
  size_t bytes = larger(scratch_for(device, sort), scratch_for(device, reduce));
  if (!piece.allocate(bytes)) return;
  keys = {piece.first, piece.second};
  cuda_zero(device, piece.count, sizeof *piece.count);
  launch(device, list_keys, {divide_up(piece.end - piece.begin, THREADS), THREADS}, piece.occurrences,
         piece.begin, piece.end, piece.rows.first, piece.first, piece.count);
  device->backend->download(device, &count, piece.count, 0, sizeof count);
  device->backend->finish(device);
  if (device->fault) return;
  if (count && cuda_check(device, sort(piece.scratch, bytes)))
    cuda_check(device, reduce(piece.scratch, bytes));
  piece.finish(keys.Alternate(), nullptr);
}

}  // namespace

void VARIANT(locate_words)(Device *device, const Occurrences *occurrences) {
  cuda_zero(device, occurrences->starts, (occurrences->words + 1) * sizeof *occurrences->starts);
  launch(device, take_places<false>, per_thread(occurrences->count), *occurrences);
  run_in_workspace(device, [&](void *scratch, size_t &bytes) {
    return cub::DeviceScan::InclusiveSum(scratch, bytes, occurrences->starts, occurrences->starts,
                                         occurrences->words + 1, stream_of(device));
  });
  launch(device, take_places<true>, per_thread(occurrences->count), *occurrences);
}

void VARIANT(sum_rows)(Device *device, const Occurrences *occurrences, int32_t begin, int32_t end,
                       const RowSums *rows) {
  int64_t cells = (int64_t)rows->rows * occurrences->words;
  int64_t places = (int64_t)(end - begin) * (occurrences->left + occurrences->right);
  Piece piece = {device, *occurrences, begin, end, *rows, (int)smaller(cells, places)};
  (cells <= places ? sum_densely : sum_by_sorting)(piece);
}
