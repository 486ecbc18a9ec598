// Weighs ways to count symmetric pairs on a GPU, and prints results/text-pairs.tsv. Each starts from the
// tokens on the device and ends with the whole matrix there, in the order of its rows. Allocation is not
// timed.
//
//   cmake --build build --target text_pairs && build/text_pairs TOKENS WORDS
//
// TOKENS holds int32 word numbers by falling count, with -1 first, last and after each line.
#include <chrono>
#include <cstdio>
#include <vector>

#include "text/pairs.cu"

namespace {

constexpr int WORD_BITS = 20, CORNER = 2048;
constexpr uint64_t EMPTY = UINT64_MAX;
Device device;

template <typename T>
T *allocate(size_t count) {
  T *buffer = nullptr;
  cuda_check(&device, cudaMalloc(&buffer, count * sizeof(T)));
  return buffer;
}

template <typename T>
T fetch(const T *buffer) {
  T value;
  cudaMemcpy(&value, buffer, sizeof value, cudaMemcpyDeviceToHost);
  return value;
}

__device__ uint64_t triangle_key(int a, int b) { return (uint64_t)min(a, b) << WORD_BITS | max(a, b); }

// A pair's key and sum lie side by side. The hottest pairs go to a dense corner at the table's end.
__global__ void hash_pairs(Occurrences left, uint64_t *table, int bits) {
  int64_t position = thread_number();
  if (position >= left.count || left.tokens[position] < 0) return;
  FOR_EACH_CONTEXT(&left, position, context, distance) {
    uint64_t key = triangle_key(centre, context), slot = key * 0x9e3779b97f4a7c15U >> (64 - bits);
    if (max(centre, context) < CORNER) {
      slot = (1ULL << bits) + min(centre, context) * CORNER + max(centre, context);
    } else {
      for (uint64_t found; (found = table[2 * slot]) != key + 1; slot = (slot + 1) % (1ULL << bits))
        if (!found &&
            (!(found = atomicCAS((unsigned long long *)&table[2 * slot], 0, key + 1)) || found == key + 1))
          break;
    }
    shared_add(&table[2 * slot + 1], left.weights[distance]);
  }
}

__global__ void list_table(const uint64_t *table, int bits, uint64_t *keys, uint64_t *sums, uint64_t *count) {
  int64_t slot = thread_number(), corner = slot - (1LL << bits);
  if (corner >= CORNER * CORNER || !table[2 * slot + 1]) return;
  uint64_t at = shared_add(count, 1);
  keys[at] = corner < 0 ? table[2 * slot] - 1 : triangle_key(corner / CORNER, corner % CORNER);
  sums[at] = table[2 * slot + 1];
}

__global__ void list_triangle(Occurrences left, uint64_t *keys, uint64_t *count) {
  using Scan = cub::BlockScan<int, THREADS>;
  __shared__ Scan::TempStorage scan;
  __shared__ uint64_t start;
  int64_t position = thread_number();
  bool is_active = position < left.count && left.tokens[position] >= 0;
  int mine = 0, before, total;
  if (is_active) FOR_EACH_CONTEXT(&left, position, context, distance) mine += context >= 0;
  Scan(scan).ExclusiveSum(mine, before, total);
  if (threadIdx.x == 0) start = shared_add(count, total);
  __syncthreads();
  if (is_active) FOR_EACH_CONTEXT(&left, position, context, distance)
  keys[start + before++] = triangle_key(centre, context) << DISTANCE_BITS | distance;
}

__global__ void mirror(uint64_t *keys, uint64_t *sums, int64_t count, uint64_t *diagonal) {
  int64_t i = thread_number();
  if (i >= count) return;
  uint64_t a = keys[i] >> WORD_BITS, b = keys[i] % (1 << WORD_BITS);
  keys[count + i] = a == b ? EMPTY : b << WORD_BITS | a;
  sums[count + i] = sums[i];
  if (a == b) sums[i] *= 2, shared_add(diagonal, 1);
}

uint64_t *space[4], *counter;

int64_t mirror_and_sort(uint64_t *keys, uint64_t *spare, int64_t count) {
  cuda_zero(&device, counter, 8);
  launch(&device, mirror, per_thread(count), keys, space[2], count, counter);
  cub::DoubleBuffer<uint64_t> both(keys, spare), sums(space[2], space[3]);
  run_in_workspace(&device, [&](void *scratch, size_t &bytes) {
    return cub::DeviceRadixSort::SortPairs(scratch, bytes, both, sums, (int)(2 * count), 0, 2 * WORD_BITS);
  });
  return 2 * count - fetch(counter);
}

int64_t by_hashing(Occurrences left, uint64_t *table, int bits) {
  int64_t slots = (1LL << bits) + CORNER * CORNER;
  cuda_zero(&device, table, 16 * slots);
  cuda_zero(&device, counter, 8);
  launch(&device, hash_pairs, per_thread(left.count), left, table, bits);
  launch(&device, list_table, per_thread(slots), table, bits, space[0], space[2], counter);
  return mirror_and_sort(space[0], space[1], fetch(counter));
}

int64_t by_sorting(Occurrences left) {
  cuda_zero(&device, counter, 8);
  launch(&device, list_triangle, per_thread(left.count), left, space[0], counter);
  int count = fetch(counter);
  cub::DoubleBuffer<uint64_t> keys(space[0], space[1]);
  run_in_workspace(&device, [&](void *scratch, size_t &bytes) {
    return cub::DeviceRadixSort::SortKeys(scratch, bytes, keys, count, DISTANCE_BITS,
                                          DISTANCE_BITS + 2 * WORD_BITS);
  });
  run_in_workspace(&device, [&](void *scratch, size_t &bytes) {
    return cub::DeviceReduce::ReduceByKey(
        scratch, bytes, thrust::make_transform_iterator(keys.Current(), CellOf{}),
        (int64_t *)keys.Alternate(), thrust::make_transform_iterator(keys.Current(), WeightOf{left.weights}),
        space[2], counter, Add{}, count);
  });
  return mirror_and_sort(keys.Alternate(), keys.Current(), fetch(counter));
}

int64_t by_rows(Occurrences all, int64_t room) {
  VARIANT(locate_words)(&device, &all);
  std::vector<int32_t> starts(all.words + 1);
  cudaMemcpy(starts.data(), all.starts, 4 * starts.size(), cudaMemcpyDeviceToHost);
  int64_t pairs = 0;
  for (int32_t first = 0, end; first < all.words; first = end) {
    int32_t last = smaller(all.words, first + PIECE_ROWS_LIMIT);
    for (end = smaller(last, first + room / all.words);
         end < last && starts[end + 1] <= starts[first] + room / (2 * all.left);)
      end++;
    RowSums rows = {first, end - first, (int64_t *)space[0], (int32_t *)space[1], space[2]};
    VARIANT(sum_rows)(&device, &all, starts[first], starts[end], &rows);
    pairs += fetch(rows.offsets + rows.rows);
  }
  return pairs;
}

template <typename Method>
void time(const char *name, int window, Method method) {
  double best = INFINITY;
  int64_t pairs = 0;
  for (int run = 0; run < 3; run++) {
    auto started = std::chrono::steady_clock::now();
    pairs = method();
    cudaDeviceSynchronize();
    best = std::min(best, std::chrono::duration<double>(std::chrono::steady_clock::now() - started).count());
  }
  printf("%s\t%d\t%.4f\t%lld\n", device.fault ? device.fault : name, window, best, (long long)pairs);
}

}  // namespace

int main(int argc, char **argv) {
  Backend backend = {};
  backend.allocate = [](Device *, size_t bytes) { return (void *)allocate<char>(bytes); };
  backend.release = [](Device *, void *buffer, size_t) { cudaFree(buffer); };
  backend.download = [](Device *, void *host, const void *buffer, size_t, size_t bytes) {
    cudaMemcpy(host, buffer, bytes, cudaMemcpyDeviceToHost);
  };
  backend.finish = [](Device *) {};
  device.backend = &backend;
  cudaDeviceGetAttribute(&device.units, cudaDevAttrMultiProcessorCount, 0);
  std::vector<int32_t> tokens(1 << 27);
  int count = fread(tokens.data(), 4, tokens.size(), fopen(argv[1], "rb")), words = atoi(argv[2]);
  uint64_t weights[11] = {};
  for (int distance = 1; distance <= 10; distance++) weights[distance] = 2520 / distance;
  Occurrences all = {allocate<int32_t>(count), count, words, allocate<int32_t>(words + 1),
                     allocate<int32_t>(count), 0,     0,     allocate<uint64_t>(11)};
  cudaMemcpy(all.tokens, tokens.data(), 4L * count, cudaMemcpyHostToDevice);
  cudaMemcpy((void *)all.weights, weights, sizeof weights, cudaMemcpyHostToDevice);
  for (uint64_t *&buffer : space) buffer = allocate<uint64_t>(10L * count);
  counter = allocate<uint64_t>(1);
  puts("method\twindow\tseconds\tpairs");
  for (int window : {2, 10}) {
    all.left = all.right = window;
    Occurrences left = all;
    left.right = 0;
    time("triangle by hashing, with a dense corner; mirrored", window,
         [&] { return by_hashing(left, space[3], window == 2 ? 27 : 28); });
    time("triangle by sorting; mirrored", window, [&] { return by_sorting(left); });
    for (int room : {8, 16, 32, 64})
      time(room == 8    ? "rows 8"
           : room == 16 ? "rows 16"
           : room == 32 ? "rows 32"
                        : "rows 64",
           window, [&] { return by_rows(all, room << 20); });
  }
}
