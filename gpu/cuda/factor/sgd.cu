// Stochastic gradient descent. A worker is a team of lanes that keeps its present user in registers, so a
// rating costs one read and one write of its item, in the second-level cache.
#include <cuda_fp16.h>

#include "factor/table.h"
#include "launch.cuh"

constexpr int PER_LANE = 8, THREADS = 128;

// An item's numbers besides its factors, so that they move in one access.
struct alignas(16) Extras {
  Real bias;
  Pace pace;
  uint32_t skipped;  // The share of its updates that are not written, of 2^32.
};

// Items that workers share go past the first-level cache, which would hide the others' updates.
template <bool EXCLUSIVE, typename T>
__device__ inline T load_item(const T *from) {
  T value;
#pragma unroll
  for (int i = 0; i < sizeof(T) / sizeof(uint4); i++)
    ((uint4 *)&value)[i] = EXCLUSIVE ? ((const uint4 *)from)[i] : __ldcg((const uint4 *)from + i);
  return value;
}

template <bool EXCLUSIVE, typename T>
__device__ inline void store_item(T *to, const T &value) {
#pragma unroll
  for (int i = 0; i < sizeof(T) / sizeof(uint4); i++)
    if (EXCLUSIVE)
      ((uint4 *)to)[i] = ((const uint4 *)&value)[i];
    else
      __stcg((uint4 *)to + i, ((const uint4 *)&value)[i]);
}

template <typename T>
__device__ inline void prefetch(const T *rows, int64_t row, int length = 1) {
  constexpr int SECTOR = 32;
  for (int at = 0; at < length * sizeof(T); at += SECTOR)
    asm volatile("prefetch.global.L1 [%0];" ::"l"((const char *)(rows + row * length) + at));
}

template <typename To, typename From>
__device__ inline Pack<To, PER_LANE> converted(const Pack<From, PER_LANE> &from) {
  Pack<To, PER_LANE> to;
#pragma unroll
  for (int k = 0; k < PER_LANE; k += 2) {
    if constexpr (sizeof(To) < sizeof(From))
      *(__half2 *)&to.at[k] = __floats2half2_rn(from.at[k], from.at[k + 1]);
    else
      to.at[k] = (To)from.at[k], to.at[k + 1] = (To)from.at[k + 1];
  }
  return to;
}

using Part = Pack<Real, PER_LANE>;

// A lane holds PARTS runs of factors, `team` runs apart.
template <int PARTS>
struct User {
  int32_t number = -1;
  Part x[PARTS] = {};
  Real bias = 0;
  Pace pace = {};

  __device__ void change_to(const Descent &descent, int32_t next, int team) {
    const int member = threadIdx.x % team, parts = descent.users.stride / PER_LANE;
    Part *all = (Part *)descent.users.values;
#pragma unroll
    for (int i = 0; i < PARTS; i++) {
      if (member + i * team >= parts) continue;
      if (number >= 0) all[(int64_t)number * parts + member + i * team] = x[i];
      if (next >= 0) x[i] = all[(int64_t)next * parts + member + i * team];
    }
    if (number >= 0 && member == 0) {
      ((Real *)descent.users.biases)[number] = bias;
      ((Pace *)descent.user_paces)[number] = pace;
    }
    if ((number = next) < 0) return;
    bias = ((const Real *)descent.users.biases)[number];
    pace = ((const Pace *)descent.user_paces)[number];
  }
};

struct Rating {
  int32_t user, item;
  float value;
};

template <typename Stored, int TEAM, int PARTS, bool EXCLUSIVE = false>
__global__ static void __launch_bounds__(THREADS)
    descend_cells(const __grid_constant__ Descent descent, const Terms terms, int turn,
                  Pack<Stored, PER_LANE> *items, Extras *extras) {
  const int member = threadIdx.x % TEAM, worker = (int)(thread_number() / TEAM),
            parts = descent.users.stride / PER_LANE;
  const int64_t cell = worker < descent.grid.workers ? cell_of(&descent, worker, turn) : -1;
  const int64_t end = cell < 0 ? 0 : descent.cell_starts[cell + 1];
  auto fetch = [&](int64_t at) {
    return at < end
               ? Rating{__ldcs(descent.rows + at), __ldcs(descent.columns + at), __ldcs(descent.values + at)}
               : Rating{-1, -1, 0};
  };
  User<PARTS> user;
  uint32_t dice = (worker + descent.grid.workers * descent.pass) * 0x9e3779b9;
  int64_t at = (cell < 0 ? 0 : descent.cell_starts[cell]) + member;
  for (Rating batch = fetch(at), next; __any_sync(ALL_LANES, batch.user >= 0); batch = next) {
    next = fetch(at += TEAM);
    // A turn lasts as long as its fullest cell, where nearly every rating has a new user.
    if (EXCLUSIVE && batch.user >= 0) {
      prefetch((const Part *)descent.users.values, batch.user, parts);
      prefetch((const Real *)descent.users.biases, batch.user);
      prefetch((const Pace *)descent.user_paces, batch.user);
      prefetch(items, batch.item, parts);
      prefetch(extras, batch.item);
    }
    const int count = EXCLUSIVE ? __popc(__ballot_sync(ALL_LANES, batch.user >= 0)) : TEAM;
#pragma unroll 1
    for (int i = 0; i < count; i++) {
      Rating rating = {__shfl_sync(ALL_LANES, batch.user, i, TEAM),
                       __shfl_sync(ALL_LANES, batch.item, i, TEAM),
                       __shfl_sync(ALL_LANES, batch.value, i, TEAM)};
      bool present = rating.user >= 0;
      auto *row = items + (int64_t)rating.item * parts + member;
      Pack<Stored, PER_LANE> stored[PARTS] = {};
      Extras item = present ? load_item<EXCLUSIVE>(extras + rating.item) : Extras{};
#pragma unroll
      for (int j = 0; j < PARTS; j++)
        if (present && member + j * TEAM < parts) stored[j] = load_item<EXCLUSIVE>(row + j * TEAM);
      if (rating.user != user.number) user.change_to(descent, rating.user, TEAM);

      Part y[PARTS];
      Real products[2] = {};
#pragma unroll
      for (int j = 0; j < PARTS; j++) {
        y[j] = converted<Real>(stored[j]);
#pragma unroll
        for (int k = 0; k < PER_LANE; k++) products[k % 2] += user.x[j].at[k] * y[j].at[k];
      }
      Real error =
          target_of(&terms, rating.value) - user.bias - item.bias - team_sum(products[0] + products[1], TEAM);
      Move own = sgd_move(&terms, (Real)descent.rate, descent.adaptive, error, &user.pace, &user.bias);
      Move other = sgd_move(&terms, (Real)descent.rate, descent.adaptive, error, &item.pace, &item.bias);
      bool writes = present && (dice = dice * 1664525 + 1013904223) >= item.skipped;
#pragma unroll
      for (int j = 0; j < PARTS; j++) {
#pragma unroll
        for (int k = 0; k < PER_LANE; k++) {
          Real x = user.x[j].at[k];
          user.x[j].at[k] = own.keep * x + own.pull * y[j].at[k];
          y[j].at[k] = other.keep * y[j].at[k] + other.pull * x;
        }
        if (writes && member + j * TEAM < parts)
          store_item<EXCLUSIVE>(row + j * TEAM, converted<Stored>(y[j]));
      }
      if (writes && member == 0) store_item<EXCLUSIVE>(extras + rating.item, item);
      __syncwarp();
    }
  }
  user.change_to(descent, -1, TEAM);
}

// Between the model's items and the working copy. In full precision the factors are worked on in place.
template <typename Stored>
__global__ static void copy_items(const Descent descent, Pack<Stored, PER_LANE> *items, Extras *extras,
                                  bool back) {
  const int parts = descent.items.stride / PER_LANE;
  const int64_t at = (int64_t)descent.first_item * parts + thread_number(), item = at / parts;
  if (item >= descent.end_item) return;
  Part *part = (Part *)descent.items.values + at;
  Real *bias = (Real *)descent.items.biases + item;
  Pace *pace = (Pace *)descent.item_paces + item;
  if (sizeof(Stored) < sizeof(Real) && back) *part = converted<Real>(items[at]);
  if (sizeof(Stored) < sizeof(Real) && !back) items[at] = converted<Stored>(*part);
  if (at % parts != 0) return;
  // Of the workers that hold an item at once, only the last to write has any effect. Writes are what the
  // cache is slowest at, so about that many are left out.
  float rivals = descent.exclusive ? 0 : (descent.grid.workers - 1) * descent.item_shares[item];
  if (!back) extras[item] = {*bias, *pace, (uint32_t)(0x1p32f * rivals / (1 + rivals))};
  if (back) *bias = extras[item].bias, *pace = extras[item].pace;
}

// Exclusive workers are few, and a warp each lets them fetch further ahead.
static int team_for(int stride, bool exclusive) {
  return exclusive ? WARP : power_of_two_from(stride / PER_LANE, WARP);
}

template <typename Stored>
static void descend_as(Device *device, const Descent *descent) {
  const Vectors &all = descent->items;
  constexpr bool COPIED = sizeof(Stored) < sizeof(Real);
  size_t total = 0;
  workspace_part(&total, all.count * sizeof(Extras));
  size_t copy = workspace_part(&total, COPIED ? (size_t)all.count * all.stride * sizeof(Stored) : 0);
  char *room = (char *)device_workspace(device, total);
  auto *items = (Pack<Stored, PER_LANE> *)(COPIED ? room + copy : all.values);
  int team = team_for(all.stride, descent->exclusive);
  bool is_wide = all.stride > WARP * PER_LANE;
  auto kernel = descent->exclusive
                    ? (is_wide ? descend_cells<Stored, WARP, 2, true> : descend_cells<Stored, WARP, 1, true>)
                : team == 2  ? descend_cells<Stored, 2, 1>
                : team == 4  ? descend_cells<Stored, 4, 1>
                : team == 8  ? descend_cells<Stored, 8, 1>
                : team == 16 ? descend_cells<Stored, 16, 1>
                : is_wide    ? descend_cells<Stored, WARP, 2>
                             : descend_cells<Stored, WARP, 1>;
  Launch copying = per_thread((int64_t)(descent->end_item - descent->first_item) * all.stride / PER_LANE);
  launch(device, copy_items<Stored>, copying, *descent, items, (Extras *)room, false);
  for (int turn = 0; turn < descent->grid.blocks; turn++)
    launch(device, kernel, {divide_up((int64_t)descent->grid.workers * team, THREADS), THREADS}, *descent,
           terms_of(&descent->objective), turn, items, (Extras *)room);
  launch(device, copy_items<Stored>, copying, *descent, items, (Extras *)room, true);
}

void VARIANT(descend)(Device *device, const Descent *descent) {
  if constexpr (sizeof(Real) == sizeof(float))
    if (descent->coarse) return descend_as<__half>(device, descent);
  descend_as<Real>(device, descent);
}

// Workers that overlap lose each other's updates, so there are never more than the items can keep apart.
// Those that do not overlap need a launch for each turn, which has to be worth a few dozen ratings.
Grid VARIANT(grid)(const Device *device, const View *view, int64_t items, bool exclusive) {
  constexpr int RATINGS_PER_WORKER = 2048, RATINGS_PER_CELL = 32, MOST_BLOCKS = 1024, THREADS_PER_UNIT = 1024;
  int64_t ratings = view->ratings.count * items / view->other.count;
  int64_t resident = (int64_t)device->units * THREADS_PER_UNIT / team_for(view->own.stride, exclusive);
  int64_t workers = exclusive ? smaller(MOST_BLOCKS, (int64_t)sqrt((double)ratings / RATINGS_PER_CELL))
                              : ratings / RATINGS_PER_WORKER;
  workers = larger(1, smaller(workers, smaller(resident, exclusive ? items / 4 : items / 2)));
  return {(int)workers, exclusive ? (int)workers : 1};
}
