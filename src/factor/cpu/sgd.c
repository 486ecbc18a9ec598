// Stochastic gradient descent. A thread keeps one block of items in its own cache while its users stream by.
#include "core/cpu/vector.h"
#include "factor/rules.h"

enum { BLOCK_BYTES = 512 << 10, RATINGS_PER_VISIT = 6, USER_AHEAD = 12, ITEM_AHEAD = 4 };

Grid VARIANT(grid)(const Device *device, const View *view, int64_t items, bool exclusive) {
  int workers = (int)larger(1, smaller(device->units, items));
  // Finer blocks stop paying when a user is fetched for too few ratings.
  int64_t to_fit = divide_up(items * view->own.stride * (int64_t)sizeof(Real), BLOCK_BYTES);
  int64_t to_pay = view->ratings.count * items / larger(1, (int64_t)view->ratings.rows * view->other.count) /
                   RATINGS_PER_VISIT;
  return (Grid){workers, (int)round_up(larger(1, smaller(to_fit, to_pay)), workers)};
}

static void descend_cell(const Descent *descent, int64_t cell) {
  const Descent d = *descent;
  const Terms terms = terms_of(&d.objective);
  const int64_t stride = d.users.stride, end = d.cell_starts[cell + 1];
  Real *users = d.users.values, *items = d.items.values, *user_biases = d.users.biases,
       *item_biases = d.items.biases;
  for (int64_t at = d.cell_starts[cell]; at < end; at++) {
    if (at + USER_AHEAD < end) {
      if (d.rows[at + USER_AHEAD] != d.rows[at + USER_AHEAD - 1])
        prefetch_row(users + d.rows[at + USER_AHEAD] * stride, (int)stride);
      prefetch_row(items + d.columns[at + ITEM_AHEAD] * stride, (int)stride);
    }
    int32_t user = d.rows[at], item = d.columns[at];
    Real *x = users + user * stride, *y = items + item * stride;
    Real error =
        target_of(&terms, d.values[at]) - user_biases[user] - item_biases[item] - dot(x, y, (int)stride);
    Move own =
        sgd_move(&terms, (Real)d.rate, d.adaptive, error, (Pace *)d.user_paces + user, user_biases + user);
    Move other =
        sgd_move(&terms, (Real)d.rate, d.adaptive, error, (Pace *)d.item_paces + item, item_biases + item);
    for (int k = 0; k < stride; k += LANES) {
      Vector a = *vectors_at(x + k), b = *vectors_at(y + k);
      *vectors_at(x + k) = own.keep * a + own.pull * b;
      *vectors_at(y + k) = other.keep * b + other.pull * a;
    }
  }
}

void VARIANT(descend)(Device *device, const Descent *descent) {
#pragma omp parallel
  for (int turn = 0; turn < descent->grid.blocks; turn++) {
#pragma omp for schedule(static) nowait
    for (int worker = 0; worker < descent->grid.workers; worker++)
      descend_cell(descent, cell_of(descent, worker, turn));
    if (descent->exclusive) {
#pragma omp barrier
    }
  }
}
