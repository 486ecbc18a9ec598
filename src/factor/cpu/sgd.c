// Stochastic gradient descent. A thread keeps one block of items in its own cache while its users stream by.
#include "core/cpu/vector.h"
#include "factor/table.h"

enum {
  BLOCK_BYTES = 512 << 10,
  RATINGS_PER_WORKER = 2048,
  RATINGS_PER_VISIT = 6,
  STRANDS = 4,
  USER_AHEAD = 5
};

Grid VARIANT(grid)(const Device *device, const View *view, int64_t items, bool exclusive) {
  // On a handful of ratings, threads would gain no time and only lose each other's updates.
  int workers =
      (int)larger(1, smaller(smaller(device->units, items), view->ratings.count / RATINGS_PER_WORKER));
  // Finer blocks stop paying when a user is fetched for too few ratings.
  int64_t to_fit = divide_up(items * view->own.stride * (int64_t)sizeof(Real), BLOCK_BYTES);
  int64_t to_pay = view->ratings.count * items / larger(1, (int64_t)view->ratings.rows * view->other.count) /
                   RATINGS_PER_VISIT;
  int64_t wanted = larger(1, smaller(to_fit, to_pay));
  // Workers that do not wait for each other need some spare blocks to turn to.
  return (Grid){workers,
                (int)(exclusive ? round_up(wanted, workers) : larger(wanted, workers + workers / 4))};
}

INLINE void prefetch_after(const Descent *d, int64_t at, int64_t end) {
  if (at + USER_AHEAD >= end) return;
  int64_t stride = d->users.stride, user = d->rows[at + USER_AHEAD];
  if (user != d->rows[at + USER_AHEAD - 1])
    prefetch_row((const Real *)d->users.values + user * stride, (int)stride);
  __builtin_prefetch((const Real *)d->items.values + d->columns[at + 1] * stride);
}

// Applies `count` ratings of different users, step by step together.
INLINE void update(const Descent *d, const Terms *terms, const int64_t *ratings, int64_t offset, int count) {
  const int64_t stride = d->users.stride;
  Real *x[STRANDS], *y[STRANDS], *user_biases = d->users.biases, *item_biases = d->items.biases;
  Vector products[STRANDS] = {{0}};
  Move own[STRANDS], other[STRANDS];
  for (int i = 0; i < count; i++) {
    x[i] = (Real *)d->users.values + d->rows[ratings[i] + offset] * stride;
    y[i] = (Real *)d->items.values + d->columns[ratings[i] + offset] * stride;
  }
  for (int k = 0; k < stride; k += LANES)
    for (int i = 0; i < count; i++) products[i] += *vectors_at(x[i] + k) * *vectors_at(y[i] + k);
#pragma GCC unroll 4
  for (int i = 0; i < count; i++) {
    int64_t at = ratings[i] + offset, user = d->rows[at], item = d->columns[at];
    Real error =
        target_of(terms, d->values[at]) - user_biases[user] - item_biases[item] - vector_sum(products[i]);
    own[i] =
        sgd_move(terms, (Real)d->rate, d->adaptive, error, (Pace *)d->user_paces + user, user_biases + user);
    other[i] =
        sgd_move(terms, (Real)d->rate, d->adaptive, error, (Pace *)d->item_paces + item, item_biases + item);
  }
  for (int k = 0; k < stride; k += LANES)
    for (int i = 0; i < count; i++) {
      Vector a = *vectors_at(x[i] + k), b = *vectors_at(y[i] + k);
      *vectors_at(x[i] + k) = own[i].keep * a + own[i].pull * b;
      *vectors_at(y[i] + k) = other[i].keep * b + other[i].pull * a;
    }
}

// Each of a user's updates waits for the one before, so several strands of users advance side by side.
static void descend_cell(const Descent *descent, int64_t cell) {
  const Descent d = *descent;
  const Terms terms = terms_of(&d.objective);
  int64_t first = d.cell_starts[cell], end = d.cell_starts[cell + 1], starts[STRANDS + 1] = {first},
          shortest = end;
  for (int i = 1; i <= STRANDS; i++) {
    int64_t at = larger(starts[i - 1], first + share_start(end - first, STRANDS, i));
    while (at > first && at < end && d.rows[at] == d.rows[at - 1]) at++;
    starts[i] = at;
    shortest = smaller(shortest, at - starts[i - 1]);
  }
  for (int64_t step = 0; step < shortest; step++) {
    for (int i = 0; i < STRANDS; i++) prefetch_after(&d, starts[i] + step, end);
    update(&d, &terms, starts, step, STRANDS);
  }
  for (int i = 0; i < STRANDS; i++)
    for (int64_t step = shortest; starts[i] + step < starts[i + 1]; step++)
      update(&d, &terms, starts + i, step, 1);
}

// Two threads in one block pass its cache lines back and forth, and those behind then catch up with both.
// So a worker puts off a block that is busy for as long as it has others left.
static void descend_freely(const Descent *descent, int worker, int *turns, _Atomic int *busy) {
  int blocks = descent->grid.blocks;
  for (int turn = 0; turn < blocks; turn++) turns[turn] = turn;
  for (int done = 0; done < blocks; done++) {
    int choice = done;
    while (choice + 1 < blocks && busy[cell_of(descent, worker, turns[choice]) % blocks]) choice++;
    int64_t cell = cell_of(descent, worker, turns[choice]);
    memmove(turns + done + 1, turns + done, (choice - done) * sizeof *turns);
    busy[cell % blocks]++;
    descend_cell(descent, cell);
    busy[cell % blocks]--;
  }
}

void VARIANT(descend)(Device *device, const Descent *descent) {
  int64_t blocks = descent->grid.blocks;
  int *room = device_workspace(device, (descent->grid.workers + 1) * blocks * sizeof(int));
  if (!room) return;
  memset(room, 0, blocks * sizeof(int));
#pragma omp parallel
  for (int turn = 0; turn < (descent->exclusive ? blocks : 1); turn++) {
#pragma omp for schedule(static)
    for (int worker = 0; worker < descent->grid.workers; worker++) {
      if (descent->exclusive)
        descend_cell(descent, cell_of(descent, worker, turn));
      else
        descend_freely(descent, worker, room + (worker + 1) * blocks, (_Atomic int *)room);
    }
  }
}
