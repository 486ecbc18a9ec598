// Whole pursuits in one launch: for small dictionaries, for few signals, and for private dictionaries.
#include "screen.cuh"

namespace {

// The reals that a signal needs on the chip besides its two rows: scratch, weights, factor and support.
PORTABLE int64_t state_count(const Pursuit *pursuit) {
  return scalar_count(pursuit) + weight_count(pursuit) + factor_count(pursuit) + pursuit->capacity;
}

template <typename Team>
__device__ inline Track move_on_chip(const Pursuit &pursuit, const Track &home, Real *residual, Real *state) {
  Track track = {home.rows, residual, state + (int)scalar_count(&pursuit)};
  track.factor = track.weights + (int)weight_count(&pursuit);
  track.support = (int32_t *)(track.factor + (int)factor_count(&pursuit));
  for (int p = Team::rank(); p < pursuit.dictionary.stride / PACKED; p += Team::size())
    packs(residual)[p] = packs(home.residual)[p];
  Team::sync();
  return track;
}

template <typename Team>
__device__ inline void move_home(const Pursuit &pursuit, const Track &track, int64_t signal,
                                 Standing standing) {
  Track home = track_of(&pursuit, signal);
  for (int i = Team::rank(); i < standing.atoms; i += Team::size()) home.support[i] = track.support[i];
  for (int i = Team::rank(); i < standing.atoms * pursuit.dictionary.parts; i += Team::size())
    home.weights[i] = track.weights[i];
  if (Team::rank() == 0) pursuit.standings[signal] = standing;
}

// A quad's residual is one row of the tensor cores' left operand, and its lanes get every fourth pair of
// scores.
template <typename Team, int SLICES, int PARTS>
__device__ inline int32_t choose_in_quad(const Dictionary &dictionary, const Track &track,
                                         Standing standing) {
  bool live = standing.state == SIGNAL_RUNNING;
  Real scale = live ? rsqrtf(standing.energy) : 0;
  unsigned left[SLICES][4];
#pragma unroll
  for (int i = 0; i < 4 * SLICES; i++)
    left[i / 4][i % 4] =
        rounded_pair(track.residual, dictionary.stride, i / 4 * DEPTH + Team::rank() * 8 + i % 4 * 2, scale);
  Leaders mine;
  int places = 0;
  const uint4 *right = (const uint4 *)dictionary.screen + lane_number();
  for (int row = 0; row < dictionary.count * PARTS; row += TILE, right += SLICES * TILE_LOADS) {
    Leaders in_tile;
#pragma unroll(SLICES > 2 ? 2 : 4)
    for (int n = 0; n < TILE / 8; n++) {
      float sums[4] = {};
#pragma unroll
      for (int slice = 0; slice < SLICES; slice++) {
        uint4 b = __ldg(right + slice * TILE_LOADS + n * WARP);
        multiply_add(sums, {left[slice][0], 0, left[slice][1], 0}, b.x, b.y);
        multiply_add(sums, {left[slice][2], 0, left[slice][3], 0}, b.z, b.w);
      }
      in_tile.enter_pair<PARTS>(sums[0], sums[1], 2 * n);
    }
    mine.merge({in_tile.first | places, in_tile.second});
    places += TILE / 4;
  }

  auto atom_at = [](int lane, int place) { return (place / 2 * 8 + lane * 2 + place % 2) / PARTS; };
  auto leaders_of = [&](int lane) {
    return Leaders{__shfl_sync(ALL_LANES, mine.first, lane, 4), __shfl_sync(ALL_LANES, mine.second, lane, 4)};
  };
  Leaders top;
  int32_t leader = 0;
#pragma unroll
  for (int lane = 0; lane < 4; lane++) {
    Leaders found = leaders_of(lane);
    if (found.first > top.first) leader = atom_at(lane, found.place());
    top.merge(found);
  }
  int lowest = lowest_rival(top.first, PARTS);
  bool contested = live && top.second >= lowest;
  if (!Team::any(contested)) return leader;
  Scored best;
#pragma unroll 1
  for (int lane = 0; lane < 4; lane++) {
    Leaders found = leaders_of(lane);
    bool whole = found.second >= lowest;
    int count = !contested || found.first < lowest ? 0 : whole ? places / PARTS : 1;
    score_atoms<Team>(
        dictionary, track, count, [&](int i) { return atom_at(lane, whole ? i * PARTS : found.place()); },
        best);
  }
  return contested ? best.atom : leader;
}

constexpr int QUAD_THREADS = 128, QUADS = QUAD_THREADS / 4, MOST_SLICES = SHORT_ROW / DEPTH;
static_assert(SHORT_ROW_ALIGNMENT == DEPTH && MOST_SLICES == 4);

// Rows start 64 bytes apart in the banks and the other reals 16, so that a warp's quads do not collide.
struct QuadLayout {
  int row_pitch, state_pitch;
};

template <int SLICES, int PARTS>
__global__ __launch_bounds__(QUAD_THREADS, 4) void pursue_in_quads(Pursuit pursuit, QuadLayout layout) {
  extern __shared__ Reals shared[];
  using Team = Quad<2 * SLICES>;
  // As constants, these unroll the loops over a row.
  pursuit.dictionary.stride = SLICES * DEPTH;
  pursuit.dictionary.parts = PARTS;
  pursuit.dictionary.is_private = false;
  int quad = threadIdx.x / 4;
  int64_t signal = (int64_t)blockIdx.x * QUADS + quad;
  bool present = signal < pursuit.count;
  Standing standing = present ? pursuit.standings[signal] : Standing{};
  Real *residual = shared->at + quad * layout.row_pitch;
  Scratch scratch = {residual + pursuit.dictionary.stride,
                     shared->at + QUADS * layout.row_pitch + quad * layout.state_pitch};
  Track track =
      move_on_chip<Team>(pursuit, track_of(&pursuit, present ? signal : 0), residual, scratch.scalars);
  while (Team::any(standing.state == SIGNAL_RUNNING))
    take_step<Team>(pursuit, track, scratch, standing,
                    choose_in_quad<Team, SLICES, PARTS>(pursuit.dictionary, track, standing));
  if (present) move_home<Team>(pursuit, track, signal, standing);
}

template <int PARTS>
auto quad_kernel(int slices) {
  return slices == 1   ? pursue_in_quads<1, PARTS>
         : slices == 2 ? pursue_in_quads<2, PARTS>
         : slices == 3 ? pursue_in_quads<3, PARTS>
                       : pursue_in_quads<MOST_SLICES, PARTS>;
}

bool run_quads(Device *device, const Pursuit *pursuit) {
  // All that compute capability 7.5 has. The other half of a chip's memory caches the dictionary.
  constexpr size_t MOST_SHARED_BYTES = 64 << 10;
  constexpr int SHARED_PERCENT = 50;
  const Dictionary *dictionary = &pursuit->dictionary;
  int slices = slice_count(dictionary);
  if (slices > MOST_SLICES || row_count(dictionary) > 4 * Leaders::PLACES) return false;
  int64_t state_pitch = (divide_up(state_count(pursuit), PACKED) | 1) * PACKED;
  QuadLayout layout = {2 * dictionary->stride + 4 * PACKED, (int)state_pitch};
  size_t bytes = QUADS * (layout.row_pitch + state_pitch) * sizeof(Real);
  if (bytes > MOST_SHARED_BYTES) return false;
  auto kernel = dictionary->parts == 2 ? quad_kernel<2>(slices) : quad_kernel<1>(slices);

  cuda_check(device,
             cudaFuncSetAttribute(kernel, cudaFuncAttributePreferredSharedMemoryCarveout, SHARED_PERCENT));
  launch(device, kernel, {divide_up(pursuit->count, QUADS), QUAD_THREADS, bytes}, *pursuit, layout);
  return true;
}

constexpr int BLOCK_THREADS = 512;

// The blocks that share a signal's atoms. Each takes every step for itself, so they meet only once a step.
//
// An offer is two words that each carry the step's tag, so it needs no fence, which would empty the block's
// cache.
struct Crew {
  static constexpr uint64_t TAG = 3;
  int size;
  ulonglong2 *offers;  // By block, for even and odd steps. Zero at first.

  __device__ Scored agree(Scored mine, int signal, int step) const {
    ulonglong2 *all = offers + (step % 2 * gridDim.x + signal * size);
    const uint64_t tag = 1 + step / 2 % 2;
    if (threadIdx.x == 0) {
      uint64_t score = (__double_as_longlong(mine.score) & ~TAG) | tag,
               atom = (uint64_t)mine.atom << 32 | tag;
      asm volatile("st.volatile.global.v2.u64 [%0], {%1, %2};" ::"l"(all + blockIdx.x % size), "l"(score),
                   "l"(atom));
    }
    Scored best;
    for (int i = threadIdx.x; i < size; i += blockDim.x) {
      uint64_t score = 0, atom = 0;
      while ((score & TAG) != tag || (atom & TAG) != tag)
        asm volatile("ld.volatile.global.v2.u64 {%0, %1}, [%2];" : "=l"(score), "=l"(atom) : "l"(all + i));
      best.consider((Real)__longlong_as_double(score & ~TAG), (int32_t)(atom >> 32));
    }
    return Block::best(best);
  }
};

template <bool ON_CHIP>
__global__ __launch_bounds__(BLOCK_THREADS, 1) void pursue_in_blocks(Pursuit pursuit, BlockScratch room,
                                                                     Crew crew) {
  extern __shared__ Reals shared[];
  const Dictionary &dictionary = pursuit.dictionary;
  int signal = blockIdx.x / crew.size, member = blockIdx.x % crew.size;
  int first = (int)share_start(dictionary.count, crew.size, member);
  int count = (int)share_start(dictionary.count, crew.size, member + 1) - first;
  Standing standing = pursuit.standings[signal];
  Track track = track_of(&pursuit, signal);
  Scratch scratch = ON_CHIP ? Scratch{shared->at, shared->at + 2 * dictionary.stride}
                            : room.get<true>(shared->at, dictionary.stride);
  if (ON_CHIP) track = move_on_chip<Block>(pursuit, track, shared->at + dictionary.stride, scratch.scalars);
  for (int step = 0; standing.state == SIGNAL_RUNNING; step++) {
    Scored best;
    score_atoms<Block>(
        dictionary, track, count, [&](int i) { return first + i; }, best);
    best = Block::best(best);
    if (crew.size > 1) best = crew.agree(best, signal, step);
    take_step<Block>(pursuit, track, scratch, standing, best.atom);
  }
  if (member == 0) move_home<Block>(pursuit, track, signal, standing);
}

bool run_blocks(Device *device, const Pursuit *pursuit) {
  // Beyond this, reading the dictionary once for each signal costs more than the launches that are saved.
  constexpr double MOST_BYTES_A_STEP = 48 << 20;
  const Dictionary *dictionary = &pursuit->dictionary;
  size_t bytes = (2 * dictionary->stride + state_count(pursuit)) * sizeof(Real);
  double traffic = (double)pursuit->count * row_count(dictionary) * dictionary->stride * sizeof(Real);
  bool fits = bytes <= SHARED_ROOM, few = pursuit->count <= device->units && traffic <= MOST_BYTES_A_STEP;
  if (!dictionary->is_private && !(fits && few)) return false;
  Pursuit copy = *pursuit;
  BlockScratch room(pursuit);
  // A block keeps this much of the dictionary in its own cache.
  constexpr int64_t SHARE_BYTES = 32 << 10;
  int64_t shares = smaller(dictionary->count, divide_up((int64_t)traffic / pursuit->count, SHARE_BYTES));
  Crew crew = {fits && few ? (int)smaller(device->units / pursuit->count, shares) : 1};
  if (crew.size == 1) {
    if (!fits) bytes = room.place(device, pursuit->count);
    launch(device, fits ? pursue_in_blocks<true> : pursue_in_blocks<false>,
           {pursuit->count, pursuit->count > device->units ? BLOCK_THREADS / 4 : BLOCK_THREADS, bytes}, copy,
           room, crew);
    return true;
  }
  int blocks = pursuit->count * crew.size;
  size_t offer_bytes = 2 * blocks * sizeof(ulonglong2);
  if (!(crew.offers = (ulonglong2 *)device_workspace(device, offer_bytes))) return true;
  cuda_zero(device, crew.offers, offer_bytes);
  // Only a cooperative launch promises that all blocks run at once.
  void *arguments[] = {&copy, &room, &crew};
  cuda_check(device, cudaLaunchCooperativeKernel(pursue_in_blocks<true>, blocks, BLOCK_THREADS, arguments,
                                                 bytes, stream_of(device)));
  return true;
}

}  // namespace

bool VARIANT(signal_pursue)(Device *device, const Pursuit *pursuit) {
  return run_blocks(device, pursuit) || run_quads(device, pursuit);
}
