// One step of a pursuit, by a team of threads: a whole block, or four lanes.
//
// The quads of a warp stay in step, so every shuffle is the whole warp's. A signal that has ended goes
// through the motions with nothing to do.
#pragma once

#include "launch.cuh"
#include "signal/rules.h"

constexpr int PACKED = 16 / sizeof(Real);
using Reals = Pack<Real, PACKED>;

__device__ inline const Reals *packs(const Real *values) { return reinterpret_cast<const Reals *>(values); }
__device__ inline Reals *packs(Real *values) { return reinterpret_cast<Reals *>(values); }

struct Scored {
  Real score = -1;
  int32_t atom = 0;

  __device__ void consider(Real other_score, int32_t other_atom) {
    if (other_score > score || (other_score == score && other_atom < atom))
      score = other_score, atom = other_atom;
  }

  __device__ void share_in_warp() {
#pragma unroll
    for (int distance = WARP / 2; distance > 0; distance /= 2)
      consider(__shfl_xor_sync(ALL_LANES, score, distance), __shfl_xor_sync(ALL_LANES, atom, distance));
  }
};

// SQUAD lanes share one product, and a thread has SPAN packs of a row under way at once.
template <int PACKS>
struct Quad {
  static constexpr int SQUAD = 4, SPAN = PACKS, PRODUCT_SPAN = PACKS;
  static constexpr bool SPANS_ARE_FULL = true;
  __device__ static int rank() { return threadIdx.x % SQUAD; }
  __device__ static constexpr int size() { return SQUAD; }
  __device__ static void sync() { __syncwarp(); }
  __device__ static bool any(bool condition) { return __any_sync(ALL_LANES, condition); }

  template <int N>
  __device__ static void sum(Real (&values)[N]) {
    for (Real &value : values) value = team_sum(value, SQUAD);
  }
};

struct Block {
  static constexpr int SQUAD = 8, SPAN = 2, PRODUCT_SPAN = 8;
  static constexpr bool SPANS_ARE_FULL = false;
  __device__ static int rank() { return threadIdx.x; }
  __device__ static int size() { return blockDim.x; }
  __device__ static void sync() { __syncthreads(); }
  __device__ static bool any(bool condition) { return condition; }

  template <int N>
  __device__ static void sum(Real (&values)[N]) {
    __shared__ Real sums[N][WARP];
    for (Real &value : values) value = team_sum(value);
    if (size() == WARP) return;
    if (lane_number() == 0)
      for (int i = 0; i < N; i++) sums[i][rank() / WARP] = values[i];
    sync();
    for (int i = 0; i < N; i++)
      values[i] = team_sum(lane_number() < size() / WARP ? sums[i][lane_number()] : 0);
    sync();
  }

  __device__ static Scored best(Scored mine) {
    __shared__ Real scores[WARP];
    __shared__ int32_t atoms[WARP];
    mine.share_in_warp();
    if (size() == WARP) return mine;
    if (lane_number() == 0) scores[rank() / WARP] = mine.score, atoms[rank() / WARP] = mine.atom;
    sync();
    if (lane_number() < size() / WARP) mine.consider(scores[lane_number()], atoms[lane_number()]);
    sync();
    mine.share_in_warp();
    return mine;
  }
};

// Adds a's product with b, and that of i × a.
__device__ inline void accumulate(const Reals &a, const Reals &b, Real &along, Real &across) {
#pragma unroll
  for (int e = 0; e < PACKED; e += 2) {
    along += a.at[e] * b.at[e];
    along += a.at[e + 1] * b.at[e + 1];
    across += a.at[e] * b.at[e + 1] - a.at[e + 1] * b.at[e];
  }
}

// Calls take(i, wanted, along, across) with the lanes' shares of row(i)'s products, in one squad for each i.
// The whole warp calls it, and `wanted` is whether i is below `count`.
template <typename Team, typename Row, typename Take>
__device__ inline void multiply_rows(int count, int stride, const Real *vector, Row row, Take take) {
  for (int first = 0; Team::any(first < count); first += Team::size() / Team::SQUAD) {
    int i = first + Team::rank() / Team::SQUAD;
    Real along = 0, across = 0;
    for (int start = 0; i < count && start < stride / PACKED; start += Team::PRODUCT_SPAN * Team::SQUAD) {
      const int p = start + Team::rank() % Team::SQUAD;
      auto is_inside = [&](int s) { return Team::SPANS_ARE_FULL || p + s * Team::SQUAD < stride / PACKED; };
      const Reals *from = packs(row(i)) + p;
      Reals values[Team::PRODUCT_SPAN];
#pragma unroll
      for (int s = 0; s < Team::PRODUCT_SPAN; s++) values[s] = from[is_inside(s) ? s * Team::SQUAD : -p];
#pragma unroll
      for (int s = 0; s < Team::PRODUCT_SPAN; s++)
        if (is_inside(s)) accumulate(values[s], packs(vector)[p + s * Team::SQUAD], along, across);
    }
    take(i, i < count, along, across);
  }
}

// Scores atom(i) for each i below `count` in full precision. In a block, Block::best has to follow.
template <typename Team, typename Atom>
__device__ inline void score_atoms(const Dictionary &dictionary, const Track &track, int count, Atom atom,
                                   Scored &best) {
  auto row = [&](int i) {
    return track.rows + (int64_t)min(atom(i), dictionary.count - 1) * dictionary.parts * dictionary.stride;
  };
  multiply_rows<Team>(count, dictionary.stride, track.residual, row,
                      [&](int i, bool wanted, Real along, Real across) {
                        along = team_sum(along, Team::SQUAD);
                        across = dictionary.parts == 2 ? team_sum(across, Team::SQUAD) : 0;
                        if (wanted && atom(i) < dictionary.count)
                          best.consider(along * along + across * across, atom(i));
                      });
}

// A step needs room for one row, and for this many more reals.
PORTABLE int64_t scalar_count(const Pursuit *pursuit) {
  return pursuit->method == PURSUIT_OMP ? 3 * weight_count(pursuit) : 0;
}

struct Scratch {
  Real *novel, *scalars;

  // A projection's coefficients so far, and its steps on the way to them.
  __device__ Real *shadow() const { return scalars; }
  __device__ Real *products(const Pursuit &pursuit) const { return scalars + (int)weight_count(&pursuit); }
  __device__ Real *coordinates(const Pursuit &pursuit) const {
    return scalars + 2 * (int)weight_count(&pursuit);
  }
};

template <typename Team>
__device__ inline void multiply_chosen(const Dictionary &dictionary, const Track &track, const Real *vector,
                                       int count, Real *products) {
  auto row = [&](int i) { return chosen_row(&dictionary, &track, i); };
  multiply_rows<Team>(count, dictionary.stride, vector, row, [&](int i, bool wanted, Real along, Real) {
    along = team_sum(along, Team::SQUAD);
    if (wanted && Team::rank() % Team::SQUAD == 0) products[i] = along;
  });
}

// The Gram matrix is a packed triangle. Its entries are seldom used twice, so they bypass the first cache.
template <typename Team>
__device__ inline void look_up_products(const Dictionary &dictionary, const Track &track, int count,
                                        Real *products) {
  for (int i = Team::rank(); i < count; i += Team::size()) {
    int old = chosen_number(&dictionary, &track, i), added = chosen_number(&dictionary, &track, count);
    products[i] = __ldcg((const Real *)dictionary.gram + triangle(max(old, added)) + min(old, added));
  }
}

// Sets `novel` to `from` less its projection on the first `count` chosen rows, given its products with them.
// Adds the projection's coefficients to the shadow.
template <typename Team>
__device__ inline Novelty project_out(const Pursuit &pursuit, const Track &track, Scratch scratch,
                                      const Real *from, int count) {
  const Dictionary &dictionary = pursuit.dictionary;
  Real *shadow = scratch.shadow(), *products = scratch.products(pursuit),
       *coordinates = scratch.coordinates(pursuit);
  Team::sync();
  for (int i = Team::rank(); i < count; i += Team::size()) {
    const Real *factor = track.factor + triangle(i);
    Real sum = 0;
#pragma unroll 4
    for (int j = 0; j <= i; j++) sum += factor[j] * products[j];
    coordinates[i] = sum;
  }
  Team::sync();
  for (int j = Team::rank(); j < count; j += Team::size()) {
    const Real *factor = track.factor + triangle(j) + j;
    Real sum = 0;
#pragma unroll 4
    for (int i = j; i < count; factor += ++i) sum += *factor * coordinates[i];
    products[j] = sum;
    shadow[j] += sum;
  }
  Team::sync();
  Real sums[3] = {};
  const int pack_count = dictionary.stride / PACKED;
  for (int start = 0; start < pack_count; start += Team::SPAN * Team::size()) {
    auto place = [&](int s) { return start + s * Team::size() + Team::rank(); };
    auto is_inside = [&](int s) { return Team::SPANS_ARE_FULL || place(s) < pack_count; };
    if (!is_inside(0)) break;
    Reals left[Team::SPAN];
#pragma unroll
    for (int s = 0; s < Team::SPAN; s++) left[s] = packs(from)[place(is_inside(s) ? s : 0)];
#pragma unroll(Team::SPAN > 4 ? 1 : 8 / Team::SPAN)
    for (int i = 0; i < count; i++) {
      const Reals *values = packs(chosen_row(&dictionary, &track, i));
      Real weight = products[i];
#pragma unroll
      for (int s = 0; s < Team::SPAN; s++) {
        Reals value = values[place(is_inside(s) ? s : 0)];
        for (int e = 0; e < PACKED; e++) left[s].at[e] -= weight * value.at[e];
      }
    }
#pragma unroll
    for (int s = 0; s < Team::SPAN; s++) {
      if (!is_inside(s)) break;
      packs(scratch.novel)[place(s)] = left[s];
      for (Real value : left[s].at) sums[0] += value * value;
      accumulate(left[s], packs(track.residual)[place(s)], sums[1], sums[2]);
    }
  }
  Team::sum(sums);
  Team::sync();
  return {sums[0], sums[1], dictionary.parts == 2 ? sums[2] : 0};
}

// Takes (along + i × across) × row from the residual, and returns the energy that is left.
template <typename Team>
__device__ inline Real subtract(const Track &track, int stride, const Real *row, Real along, Real across) {
  Real energy[1] = {};
  for (int start = 0; start < stride / PACKED; start += Team::size()) {
    const int p = start + Team::rank();
    if (!Team::SPANS_ARE_FULL && p >= stride / PACKED) break;
    Reals left = packs(track.residual)[p], value = packs(row)[p];
#pragma unroll
    for (int e = 0; e < PACKED; e++) {
      left.at[e] -= along * value.at[e] + (e % 2 ? across : -across) * value.at[e ^ 1];
      energy[0] += left.at[e] * left.at[e];
    }
    packs(track.residual)[p] = left;
  }
  Team::sum(energy);
  Team::sync();
  return energy[0];
}

template <typename Team>
__device__ inline void step_omp(const Pursuit &pursuit, const Track &track, Scratch scratch,
                                Standing &standing, int32_t atom) {
  const Dictionary &dictionary = pursuit.dictionary;
  bool live = standing.state == SIGNAL_RUNNING;
  Real energy = 0, *shadow = scratch.shadow(), *products = scratch.products(pursuit);
  if (live && Team::rank() == 0) track.support[standing.atoms] = atom;
  for (int part = 0; part < dictionary.parts; part++) {
    int count = live ? standing.atoms * dictionary.parts + part : 0;
    for (int j = Team::rank(); j < count; j += Team::size()) shadow[j] = 0;
    Team::sync();
    const Real *from = live ? chosen_row(&dictionary, &track, count) : track.rows;
    if (dictionary.gram)
      look_up_products<Team>(dictionary, track, count, products);
    else
      multiply_chosen<Team>(dictionary, track, from, count, products);
    Novelty novelty = project_out<Team>(pursuit, track, scratch, from, count);
    if (bool again = live && needs_second_pass(novelty); Team::any(again)) {
      multiply_chosen<Team>(dictionary, track, scratch.novel, again ? count : 0, products);
      novelty = project_out<Team>(pursuit, track, scratch, scratch.novel, again ? count : 0);
    }
    if (live && part == 0 && is_useless(&pursuit, novelty)) live = false, standing.state = SIGNAL_DONE;
    Real inverse = live ? rsqrt(novelty.energy) : 0, weight = live ? novelty.along / novelty.energy : 0;
    for (int j = Team::rank(); live && j <= count; j += Team::size()) {
      track.factor[triangle(count) + j] = j < count ? -shadow[j] * inverse : inverse;
      track.weights[j] = j < count ? track.weights[j] - weight * shadow[j] : weight;
    }
    energy = subtract<Team>(track, dictionary.stride, scratch.novel, weight, 0);
  }
  if (!live) return;
  standing.atoms++;
  conclude_step(&pursuit, &standing, energy);
}

template <typename Team>
__device__ inline void step_mp(const Pursuit &pursuit, const Track &track, Standing &standing, int32_t atom) {
  const Dictionary &dictionary = pursuit.dictionary;
  bool live = standing.state == SIGNAL_RUNNING;
  const Real *row = !live        ? track.rows
                    : track.kept ? track.kept
                                 : track.rows + (int64_t)atom * dictionary.parts * dictionary.stride;
  // The third sum finds the atom's place in the support, counted from the end.
  Real sums[3] = {};
  for (int p = Team::rank(); p < dictionary.stride / PACKED; p += Team::size())
    accumulate(packs(row)[p], packs(track.residual)[p], sums[0], sums[1]);
  for (int i = Team::rank(); live && i < standing.atoms; i += Team::size())
    if (track.support[i] == atom) sums[2] = Real(standing.atoms - i);
  Team::sum(sums);
  Novelty novelty = {1, sums[0], dictionary.parts == 2 ? sums[1] : 0};
  int place = standing.atoms - (int)sums[2];
  if (live && (place == pursuit.capacity || is_useless(&pursuit, novelty)))
    live = false, standing.state = SIGNAL_DONE;
  if (live && Team::rank() < dictionary.parts) {
    Real *weight = track.weights + place * dictionary.parts + Team::rank();
    *weight = (place < standing.atoms ? *weight : 0) + (Team::rank() ? novelty.across : novelty.along);
    track.support[place] = atom;
  }
  Real energy =
      subtract<Team>(track, dictionary.stride, row, live ? novelty.along : 0, live ? novelty.across : 0);
  if (!live) return;
  standing.atoms += place == standing.atoms;
  conclude_step(&pursuit, &standing, energy);
}

// Every thread of the team holds the same `standing`.
template <typename Team>
__device__ inline void take_step(const Pursuit &pursuit, const Track &track, Scratch scratch,
                                 Standing &standing, int32_t atom) {
  if (pursuit.method == PURSUIT_OMP)
    step_omp<Team>(pursuit, track, scratch, standing, atom);
  else
    step_mp<Team>(pursuit, track, standing, atom);
}

// What every supported GPU gives a block without being asked, less the teams' own.
constexpr size_t SHARED_ROOM = 46 << 10;

// Scratch for blocks: their shared memory if it fits, and otherwise `spill`.
struct BlockScratch {
  int64_t reals;
  Real *spill = nullptr;

  explicit BlockScratch(const Pursuit *pursuit)
      : reals(pursuit->dictionary.stride + round_up(scalar_count(pursuit), PACKED)) {}
  bool fits() const { return reals * sizeof(Real) <= SHARED_ROOM; }

  // Returns the bytes of shared memory to ask for.
  size_t place(Device *device, int64_t blocks) {
    if (!fits()) spill = (Real *)device_workspace(device, blocks * reals * sizeof(Real));
    return fits() ? reals * sizeof(Real) : 0;
  }

  // Knowing the kind of memory makes for faster loads.
  template <bool MAY_SPILL>
  __device__ Scratch get(Real *shared, int stride) const {
    Real *mine = MAY_SPILL && spill ? spill + blockIdx.x * reals : shared;
    return {mine, mine + stride};
  }
};

// One span of a row for each thread.
static inline int threads_for(const Dictionary &dictionary) {
  return max(WARP, power_of_two_from(dictionary.stride / PACKED / Block::SPAN, 512));
}
