// Alternating least squares on tensor cores. A block gathers its row's factors, in half precision, through
// a ring of stages in shared memory, and sums their Gram matrix in single precision. The matrix then stays
// in the registers that summed it, and is solved there.
#include "row_solver.cuh"
#include "tensor.cuh"

constexpr int TILE = 16;
// Factors are scaled to below 2^FACTOR_EXPONENT, which leaves room for the root of a confidence.
constexpr int FACTOR_EXPONENT = 10;

template <int TILES>
struct Shape {
  static constexpr int STRIDE = TILE * TILES;
  // Rows of tiles for each warp: as many as its registers hold, since each warp reads every stage whole.
  static constexpr int OWN = TILES <= 3 ? TILES : TILES <= 8 ? 2 : 1;
  static constexpr int WARPS = (TILES + OWN - 1) / OWN, THREADS = WARPS * WARP;
  static constexpr int STAGES = TILES <= 3 || TILES > 10 ? 3 : 4;
  static constexpr int PITCH =
      STRIDE + 8;  // An odd number of 16-byte words, so that ldmatrix meets no conflict.
  static constexpr int PER_LANE = (STRIDE + WARP - 1) / WARP;
  static constexpr int REGISTERS = (OWN * (8 * TILES + 4) + 48 + 7) / 8 * 8;
  static constexpr int BLOCKS = 65536 / (REGISTERS * THREADS) < 1    ? 1
                                : 65536 / (REGISTERS * THREADS) > 16 ? 16
                                                                     : 65536 / (REGISTERS * THREADS);
  // The fragments of a row of tiles: the matrix's, and one with the right-hand side and the sum of the
  // factors.
  static constexpr int FRAGMENTS = 2 * TILES + 1;
};

struct Buffers {
  unsigned *largest;  // The bits of the largest factor.
  int *arrivals;      // For each split row, at its first piece.
  __half *factors;
  float4 *base;    // The implicit model's Gram matrix, as scaled fragments.
  float4 *pieces;  // What the pieces of split rows add up to.
};

__device__ inline float factor_scale(const Buffers &buffers) {
  return scale_for(__uint_as_float(*buffers.largest), FACTOR_EXPONENT);
}

__global__ static void find_largest(const float4 *factors, int64_t count, unsigned *largest) {
  float size = 0;
  for (int64_t i = thread_number(); i < count; i += thread_count()) {
    float4 four = factors[i];
    size = fmaxf(size, fmaxf(fmaxf(fabsf(four.x), fabsf(four.y)), fmaxf(fabsf(four.z), fabsf(four.w))));
  }
  for (int distance = WARP / 2; distance > 0; distance /= 2)
    size = fmaxf(size, __shfl_xor_sync(ALL_LANES, size, distance));
  if (lane_number() == 0) atomicMax(largest, __float_as_uint(size));
}

__global__ static void halve(const float4 *factors, int64_t count, Buffers buffers) {
  float scale = factor_scale(buffers);
  for (int64_t i = thread_number(); i < count; i += thread_count()) {
    float4 four = factors[i];
    ((uint2 *)buffers.factors)[i] = {bits_of(__floats2half2_rn(four.x * scale, four.y * scale)),
                                     bits_of(__floats2half2_rn(four.z * scale, four.w * scale))};
  }
}

__global__ static void arrange_base(const double *gram, int stride, Buffers buffers) {
  int fragment = (int)thread_number() / WARP, across = stride / 8;
  if (fragment >= stride / TILE * across) return;
  const double *top = gram + (fragment / across * TILE + lane_number() / 4) * stride + fragment % across * 8 +
                      lane_number() % 4 * 2;
  const double *bottom = top + 8 * stride;
  double scale = factor_scale(buffers);
  scale *= scale;
  buffers.base[thread_number()] = {(float)(scale * top[0]), (float)(scale * top[1]),
                                   (float)(scale * bottom[0]), (float)(scale * bottom[1])};
}

template <int TILES>
union Shared {
  using S = Shape<TILES>;
  struct {
    alignas(16) __half factors[WARP][S::PITCH];
    float values[WARP], biases[WARP];
  } stages[S::STAGES];
  struct {
    float directions[S::WARPS][S::STRIDE];
    float products[2][S::STRIDE];  // Taking turns saves a barrier.
    float pulled[S::STRIDE], sum[S::STRIDE];
    int arrived;
  };
};

template <int TILES, bool IMPLICIT>
struct Row {
  using S = Shape<TILES>;
  const View &view;
  const Terms &terms;
  const Buffers &buffers;
  Shared<TILES> &shared;
  const Segment segment;
  const int warp = S::WARPS == 1 ? 0 : warp_number(), lane = lane_number();
  float sums[S::OWN][S::FRAGMENTS][4] = {};
  float pulls = 0;
  int turn = 0;

  __device__ bool owns(int i) const { return S::OWN * S::WARPS == TILES || warp * S::OWN + i < TILES; }

  __device__ void start_from_base() {
#pragma unroll
    for (int i = 0; i < S::OWN; i++)
#pragma unroll
      for (int j = 0; j < 2 * TILES; j++) {
        float4 part = buffers.base[((owns(i) ? warp * S::OWN + i : 0) * 2 * TILES + j) * WARP + lane];
        sums[i][j][0] = part.x, sums[i][j][1] = part.y, sums[i][j][2] = part.z, sums[i][j][3] = part.w;
      }
  }

  // A stage holds a rating for each lane. Past the end the index is negative, and the factors are zeros.
  __device__ int32_t index_at(int stage) const {
    return stage * WARP + lane < segment.length
               ? __ldcs(view.ratings.indices + segment.begin + stage * WARP + lane)
               : -1;
  }

  __device__ void request(int stage, int slot, int32_t index) {
    constexpr int WORDS = 2 * TILES, TEAM = WORDS <= 2    ? 2
                                            : WORDS <= 4  ? 4
                                            : WORDS <= 8  ? 8
                                            : WORDS <= 16 ? 16
                                                          : 32;
    constexpr int TEAMS = S::THREADS / TEAM;
    if (stage * WARP < segment.length) {
      int word = threadIdx.x % TEAM;
#pragma unroll
      for (int first = 0; first < WARP; first += TEAMS) {
        int rating = first + threadIdx.x / TEAM;
        int32_t other = __shfl_sync(ALL_LANES, index, rating);
        if (word < WORDS && (WARP % TEAMS == 0 || rating < WARP))
          copy_later((uint4 *)shared.stages[slot].factors[rating] + word,
                     (const uint4 *)buffers.factors + (int64_t)max(other, 0) * WORDS + word, other >= 0);
      }
      if (warp == S::WARPS - 1) {
        copy_later(shared.stages[slot].values + lane,
                   view.ratings.values + segment.begin + (index < 0 ? 0 : stage * WARP + lane), index >= 0);
        if (!IMPLICIT)
          copy_later(shared.stages[slot].biases + lane, (const float *)view.other.biases + max(index, 0),
                     index >= 0 && terms.biased);
      }
    }
    end_copy_group();
  }

  // The right-hand side has to come from the same rounded numbers as the matrix, or a large confidence
  // would magnify their difference. So a rating is a least-squares equation: root × y·x = target.
  __device__ unsigned target_and_root(int stage, int slot) {
    if (stage * WARP + lane >= segment.length) return 0;
    float value = shared.stages[slot].values[lane];
    Evidence evidence = evidence_of(&terms, value, IMPLICIT ? 0 : shared.stages[slot].biases[lane]);
    __half root = __float2half(IMPLICIT ? sqrtf(evidence.weight) : 1);
    __half target = __float2half(IMPLICIT ? __fdividef(evidence.pull, __half2float(root)) : evidence.pull);
    pulls += __half2float(target);
    return bits_of(__halves2half2(target, root));
  }

  __device__ void multiply(int slot, int first, unsigned mine) {
    unsigned targets[2], roots[2];
#pragma unroll
    for (int half = 0; half < 2; half++) {
      unsigned even = __shfl_sync(ALL_LANES, mine, first + 8 * half + lane % 4 * 2);
      unsigned odd = __shfl_sync(ALL_LANES, mine, first + 8 * half + lane % 4 * 2 + 1);
      targets[half] = __byte_perm(even, odd, 0x5410);
      roots[half] = __byte_perm(even, odd, 0x7632);
    }
    const __half *row = &shared.stages[slot].factors[first + lane % 8 + lane / 16 * 8][lane / 8 % 2 * 8];
    auto load = [&](unsigned(&tile)[4], int number) {
      load_transposed(tile, row + number * TILE);
#pragma unroll
      for (int i = 0; IMPLICIT && i < 4; i++)
        tile[i] = bits_of(__hmul2(halves_of(tile[i]), halves_of(roots[i / 2])));
    };
    unsigned own[S::OWN][4];
#pragma unroll
    for (int i = 0; i < S::OWN; i++) {
      load(own[i], owns(i) ? warp * S::OWN + i : 0);
      // Column 0 gathers the right-hand side, and the others the sum of the factors.
      multiply_add(sums[i][2 * TILES], own[i], lane < 4 ? targets[0] : roots[0],
                   lane < 4 ? targets[1] : roots[1]);
    }
#pragma unroll
    for (int j = 0; j < TILES; j++) {
      unsigned loaded[4];
      if (S::WARPS > 1) load(loaded, j);
      const unsigned(&tile)[4] = S::WARPS > 1 ? loaded : own[j % S::OWN];
#pragma unroll
      for (int i = 0; i < S::OWN; i++) {
        multiply_add(sums[i][2 * j], own[i], tile[0], tile[2]);
        multiply_add(sums[i][2 * j + 1], own[i], tile[1], tile[3]);
      }
    }
  }

  __device__ void gather() {
    int32_t indices[S::STAGES + 1];
#pragma unroll
    for (int stage = 0; stage <= S::STAGES; stage++) indices[stage] = index_at(stage);
#pragma unroll
    for (int stage = 0; stage < S::STAGES - 1; stage++) request(stage, stage, indices[stage]);
    int32_t next = indices[S::STAGES - 1], after_next = indices[S::STAGES];
    for (int stage = 0, slot = 0, free_slot = S::STAGES - 1; stage * WARP < segment.length; stage++) {
      await_copies<S::STAGES - 2>();
      __syncthreads();
      request(stage + S::STAGES - 1, free_slot, next);
      next = after_next;
      after_next = index_at(stage + S::STAGES + 1);
      unsigned mine = target_and_root(stage, slot);
      multiply(slot, 0, mine);
      if (stage * WARP + TILE < segment.length) multiply(slot, TILE, mine);
      free_slot = slot;
      slot = slot + 1 == S::STAGES ? 0 : slot + 1;
    }
    __syncthreads();
  }

  // Every piece of a split row leaves its sums. The last to finish adds them all, in order, and goes on.
  __device__ bool join_pieces(int number) {
    constexpr int PER_PIECE = (S::OWN * S::FRAGMENTS + 1) * S::THREADS;
    int first = blockIdx.x - number, count = piece_count(&view.ratings, segment.row);
    float4 *piece = buffers.pieces + (int64_t)blockIdx.x * PER_PIECE + threadIdx.x;
#pragma unroll
    for (int i = 0; i < S::OWN * S::FRAGMENTS; i++) {
      float(&sum)[4] = sums[i / S::FRAGMENTS][i % S::FRAGMENTS];
      piece[i * S::THREADS] = {sum[0], sum[1], sum[2], sum[3]};
      sum[0] = sum[1] = sum[2] = sum[3] = 0;
    }
    piece[PER_PIECE - S::THREADS].x = pulls;
    pulls = 0;
    __threadfence();
    __syncthreads();
    if (threadIdx.x == 0) shared.arrived = atomicAdd(buffers.arrivals + first, 1) + 1;
    __syncthreads();
    if (shared.arrived < count) return false;
    __threadfence();
    for (piece -= (int64_t)number * PER_PIECE; count > 0; count--, piece += PER_PIECE) {
#pragma unroll
      for (int i = 0; i < S::OWN * S::FRAGMENTS; i++) {
        float(&sum)[4] = sums[i / S::FRAGMENTS][i % S::FRAGMENTS];
        float4 part = __ldcg(piece + i * S::THREADS);
        sum[0] += part.x, sum[1] += part.y, sum[2] += part.z, sum[3] += part.w;
      }
      pulls += __ldcg(piece + PER_PIECE - S::THREADS).x;
    }
    return true;
  }

  __device__ void publish_totals(float unscale) {
#pragma unroll
    for (int i = 0; i < 2 * S::OWN; i++) {
      if (lane % 4 != 0 || !owns(i / 2)) continue;
      shared.pulled[warp * S::OWN * TILE + 8 * i + lane / 4] = unscale * sums[i / 2][2 * TILES][i % 2 * 2];
      shared.sum[warp * S::OWN * TILE + 8 * i + lane / 4] = unscale * sums[i / 2][2 * TILES][i % 2 * 2 + 1];
    }
  }

  __device__ Spread<S::PER_LANE> product(const Spread<S::PER_LANE> &p, float unscale) {
    p.store(shared.directions[warp], S::STRIDE);
    __syncwarp();
    float rows[2 * S::OWN][2] = {};
#pragma unroll
    for (int j = 0; j < 2 * TILES; j++) {
      float2 pair = *(const float2 *)&shared.directions[warp][8 * j + lane % 4 * 2];
#pragma unroll
      for (int i = 0; i < 2 * S::OWN; i++) {
        rows[i][0] += sums[i / 2][j][i % 2 * 2] * pair.x;
        rows[i][1] += sums[i / 2][j][i % 2 * 2 + 1] * pair.y;
      }
    }
    float *result = shared.products[turn ^= 1];
#pragma unroll
    for (int i = 0; i < 2 * S::OWN; i++) {
      float total = team_sum(rows[i][0] + rows[i][1], 4);
      if (lane % 4 == 0 && owns(i / 2))
        result[warp * S::OWN * TILE + 8 * i + lane / 4] = unscale * unscale * total;
    }
    __syncthreads();
    return Spread<S::PER_LANE>::load(result, S::STRIDE);
  }
};

template <int TILES, bool IMPLICIT>
__global__ static void __launch_bounds__(Shape<TILES>::THREADS, Shape<TILES>::BLOCKS)
    solve_segments(const __grid_constant__ Solve solve, const __grid_constant__ Terms terms,
                   const __grid_constant__ Buffers buffers) {
  using S = Shape<TILES>;
  using Vector = Spread<S::PER_LANE>;
  __shared__ Shared<TILES> shared;
  const Matrix &ratings = solve.view.ratings;
  Row<TILES, IMPLICIT> row = {solve.view, terms, buffers, shared, ratings.schedule.segments[blockIdx.x]};
  const float *own =
      (const float *)solve.view.own.values + (int64_t)(ratings.first_row + row.segment.row) * S::STRIDE;
  bool is_piece = blockIdx.x < ratings.schedule.pieces;
  int number = is_piece ? piece_number(&ratings, row.segment) : 0;
  if (threadIdx.x * 32 < S::STRIDE) asm volatile("prefetch.global.L2 [%0];" ::"l"(own + threadIdx.x * 32));
  if (IMPLICIT && number == 0) row.start_from_base();
  row.gather();
  if (is_piece && !row.join_pieces(number)) return;

  Vector x = Vector::load(own, S::STRIDE);
  float unscale = 1 / factor_scale(buffers);
  row.publish_totals(unscale);
  Vector r = row.product(x, unscale);
  r.blend(1, -1, Vector::load(shared.pulled, S::STRIDE));
  solve_row(solve, terms, row.segment.row,
            is_piece ? row_length(&ratings, row.segment.row) : row.segment.length, x, r,
            Vector::load(shared.sum, S::STRIDE), team_sum(row.pulls),
            [&](const Vector &p) { return row.product(p, unscale); });
}

template <int TILES>
static void solve_in_tiles(Device *device, const Solve *solve, int32_t count) {
  using S = Shape<TILES>;
  const Vectors &other = solve->view.other;
  if constexpr (S::STRIDE < TENSOR_STRIDE_LIMIT)
    if (other.stride > S::STRIDE) return solve_in_tiles<TILES + 1>(device, solve, count);
  size_t pieces = solve->view.ratings.schedule.pieces, total = 0;
  int64_t fours = (int64_t)other.count * S::STRIDE / 4;
  workspace_part(&total, (1 + pieces) * sizeof(int));
  size_t factors = workspace_part(&total, 4 * fours * sizeof(__half));
  size_t base = workspace_part(&total, S::STRIDE * S::STRIDE * sizeof(float));
  size_t sums = workspace_part(&total, pieces * (S::OWN * S::FRAGMENTS + 1) * S::THREADS * sizeof(float4));
  char *room = (char *)device_workspace(device, total);
  if (!room) return;
  Buffers buffers = {(unsigned *)room, (int *)room + 1, (__half *)(room + factors), (float4 *)(room + base),
                     (float4 *)(room + sums)};
  cuda_zero(device, room, factors);
  launch(device, find_largest, strided(device, fours), (const float4 *)other.values, fours, buffers.largest);
  launch(device, halve, strided(device, fours), (const float4 *)other.values, fours, buffers);
  if (solve->gram)
    launch(device, arrange_base, per_thread(S::STRIDE * S::STRIDE / 4), solve->gram, S::STRIDE, buffers);
  launch(device, solve->gram ? solve_segments<TILES, true> : solve_segments<TILES, false>,
         {count, S::THREADS}, *solve, terms_of(&solve->view.objective), buffers);
}

void solve_by_gram(Device *device, const Solve *solve, int32_t count) {
  if (count > 0) solve_in_tiles<1>(device, solve, count);
}
