// Stochastic gradient descent. A thread keeps one block of items in its own cache while its users stream by.
#include "core/cpu/vector.h"
#include "factor/rules.h"

enum { BLOCK_BYTES = 512 << 10, RATINGS_PER_VISIT = 6, STRANDS = 3, USER_AHEAD = 6, ITEM_AHEAD = 1 };

Grid VARIANT(grid)(const Device *device, const View *view, int64_t items, bool exclusive) {
  int workers = (int)larger(1, smaller(device->units, items));
  // Finer blocks stop paying when a user is fetched for too few ratings.
  int64_t to_fit = divide_up(items * view->own.stride * (int64_t)sizeof(Real), BLOCK_BYTES);
  int64_t to_pay = view->ratings.count * items / larger(1, (int64_t)view->ratings.rows * view->other.count) /
                   RATINGS_PER_VISIT;
  return (Grid){workers, (int)round_up(larger(1, smaller(to_fit, to_pay)), workers)};
}

INLINE void update(const Descent *d, const Terms *terms, int64_t at, int64_t end) {
  const int64_t stride = d->users.stride;
  Real *users = d->users.values, *items = d->items.values, *user_biases = d->users.biases,
       *item_biases = d->items.biases;
  if (at + USER_AHEAD < end) {
    if (d->rows[at + USER_AHEAD] != d->rows[at + USER_AHEAD - 1])
      prefetch_row(users + d->rows[at + USER_AHEAD] * stride, (int)stride);
    __builtin_prefetch(items + d->columns[at + ITEM_AHEAD] * stride);
  }
  int32_t user = d->rows[at], item = d->columns[at];
  Real *x = users + user * stride, *y = items + item * stride;
  Real error =
      target_of(terms, d->values[at]) - user_biases[user] - item_biases[item] - dot(x, y, (int)stride);
  Move own =
      sgd_move(terms, (Real)d->rate, d->adaptive, error, (Pace *)d->user_paces + user, user_biases + user);
  Move other =
      sgd_move(terms, (Real)d->rate, d->adaptive, error, (Pace *)d->item_paces + item, item_biases + item);
  for (int k = 0; k < stride; k += LANES) {
    Vector a = *vectors_at(x + k), b = *vectors_at(y + k);
    *vectors_at(x + k) = own.keep * a + own.pull * b;
    *vectors_at(y + k) = other.keep * b + other.pull * a;
  }
}

// Each of a user's updates waits for the one before. Taking turns among strands of users fills that time.
static void descend_cell(const Descent *descent, int64_t cell) {
  const Descent d = *descent;
  const Terms terms = terms_of(&d.objective);
  int64_t first = d.cell_starts[cell], end = d.cell_starts[cell + 1], starts[STRANDS + 1] = {first},
          longest = 0;
  for (int i = 1; i <= STRANDS; i++) {
    int64_t at = larger(starts[i - 1], first + share_start(end - first, STRANDS, i));
    while (at > first && at < end && d.rows[at] == d.rows[at - 1]) at++;
    starts[i] = at;
    longest = larger(longest, at - starts[i - 1]);
  }
  for (int64_t step = 0; step < longest; step++)
    for (int i = 0; i < STRANDS; i++)
      if (starts[i] + step < starts[i + 1]) update(&d, &terms, starts[i] + step, starts[i + 1]);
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
