// GloVe's updates. A worker is a team of lanes, which reads a pair's two rows into registers and writes them
// back. Both go past the first-level cache, which would hide the other workers' updates.
#include "launch.cuh"
#include "text/vectors/builds.h"
#include "text/vectors/rules.h"

constexpr int THREADS = 128, THREADS_PER_UNIT = 768, PAIRS_PER_WORKER = 64;

__device__ inline float product_of(float4 a, float4 b) {
  return a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w;
}

__device__ inline float4 pulled(float4 a, float pull, float4 b) {
  return {a.x - pull * b.x, a.y - pull * b.y, a.z - pull * b.z, a.w - pull * b.w};
}

union Extras {
  float4 packed;
  RowExtras plain;
};

// A lane holds PARTS runs of four dimensions, TEAM runs apart. It also fetches one of the team's next pairs.
template <int TEAM, int PARTS>
__global__ static void __launch_bounds__(THREADS)
    update_pairs(const __grid_constant__ GlovePass pass, const Shuffle shuffle, int workers) {
  const int member = threadIdx.x % TEAM, runs = (int)divide_up(pass.dimensions, 4);
  const int64_t round = (int64_t)workers * TEAM;
  auto fetch = [&](int64_t at) {
    return thread_number() < round && at < pass.count ? pass.pairs[shuffled(&shuffle, (uint32_t)at)]
                                                      : Pair{-1, 0, 0};
  };
  double cost = 0;
  int64_t at = thread_number();
  for (Pair mine = fetch(at), next; __any_sync(ALL_LANES, mine.row >= 0); mine = next) {
    next = fetch(at += round);
    float costs = 0;
#pragma unroll 1
    for (int i = 0; i < TEAM; i++) {
      const Pair pair = {__shfl_sync(ALL_LANES, mine.row, i, TEAM),
                         __shfl_sync(ALL_LANES, mine.column, i, TEAM),
                         __shfl_sync(ALL_LANES, mine.count, i, TEAM)};
      const bool present = pair.row >= 0;
      const int32_t row = present ? pair.row - pass.first_row : 0;
      float4 *word = (float4 *)row_of(&pass.words, row) + member;
      float4 *context = (float4 *)row_of(&pass.contexts, pair.column) + member;
      float4 *word_extras = (float4 *)extras_of(&pass.words, row);
      float4 *context_extras = (float4 *)extras_of(&pass.contexts, pair.column);
      float4 a[PARTS] = {}, b[PARTS] = {};
      Extras own = {}, other = {};
      if (present) own.packed = __ldcg(word_extras), other.packed = __ldcg(context_extras);
#pragma unroll
      for (int j = 0; j < PARTS; j++)
        if (present && member + j * TEAM < runs)
          a[j] = __ldcg(word + j * TEAM), b[j] = __ldcg(context + j * TEAM);
      float product = 0, word_length = 0, context_length = 0;
#pragma unroll
      for (int j = 0; j < PARTS; j++) {
        product += product_of(a[j], b[j]);
        word_length += product_of(a[j], a[j]);
        context_length += product_of(b[j], b[j]);
      }
      GloveMove move = glove_move(&pass, pair.count, team_sum(product, TEAM), team_sum(word_length, TEAM),
                                  team_sum(context_length, TEAM), &own.plain, &other.plain);
#pragma unroll
      for (int j = 0; j < PARTS; j++)
        if (present && member + j * TEAM < runs) {
          __stcg(word + j * TEAM, pulled(a[j], move.word_pull, b[j]));
          __stcg(context + j * TEAM, pulled(b[j], move.context_pull, a[j]));
        }
      if (present && member == 0) {
        __stcg(word_extras, own.packed), __stcg(context_extras, other.packed);
        costs += move.cost;
      }
      __syncwarp();
    }
    cost += costs;
  }
  cost = team_sum(cost);
  if (lane_number() == 0) atomicAdd(pass.cost, cost);
}

template <int TEAM, int PARTS>
static void update_as(Device *device, const GlovePass *pass) {
  int64_t workers = smaller(smaller(pass->most_workers, divide_up(pass->count, PAIRS_PER_WORKER)),
                            device->units * THREADS_PER_UNIT / TEAM);
  launch(device, update_pairs<TEAM, PARTS>, {divide_up(workers * TEAM, THREADS), THREADS}, *pass,
         shuffle_make(pass->key, pass->count), (int)workers);
}

void VARIANT(glove_pass)(Device *device, const GlovePass *pass) {
  const int dimensions = pass->dimensions;
  (dimensions <= 64     ? update_as<8, 2>
   : dimensions <= 128  ? update_as<8, 4>
   : dimensions <= 256  ? update_as<16, 4>
   : dimensions <= 512  ? update_as<WARP, 4>
   : dimensions <= 1024 ? update_as<WARP, 8>
                        : update_as<WARP, 32>)(device, pass);
}
