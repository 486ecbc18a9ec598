// What a back end does for the recommender. Pointers are device buffers, of the table's precision where
// they are void. "Own" is the side whose rows the matrix has, and "other" the side of its indices.
#pragma once

#include "core/backend.h"
#include "core/matrix.h"
#include "core/real.h"
#include "factor/constants.h"

// Kernels work on ratings of about unit size, whatever the user's scale: a rating is
// mean + unit × (biases + product of factors), and everything below `unit` is in those units.
typedef struct {
  double mean, unit;
  double lambda, bias_lambda;
  double lowest, highest;  // Predictions are clipped to these.
  double fallback;         // Stands in for the product when the user or the item is unknown.
  bool biased;
  bool by_count;  // A row's penalty is multiplied by its number of ratings.
  bool implicit;  // Values are confidences less 1, and every pair that is not listed is a 0.
} Objective;

typedef struct {
  Matrix ratings;
  Vectors own, other;
  Objective objective;
} View;

// Minimises the objective over each own row by conjugate gradients, starting from where the row is.
typedef struct {
  View view;
  const double *gram;  // Of all the other side's factors, if implicit.
  double tolerance;    // A row is done when its gradient has shrunk by this factor,
  int step_limit;      // or after this many steps.
  bool coarse;         // The other side's factors may be read in half precision.
} Solve;

// A matrix's ratings, laid out for sweeps that are bound by memory. The indices are cut into bands, so that
// what one band points to stays in fast memory. In the order band, row, the ratings form groups; each group
// has one row, and a row's last group in a band is filled up with the index `width`, which stands for zeros.
typedef struct {
  int32_t width, count;
  int64_t groups;
  const int64_t *starts;  // Each band's first group.
  const int32_t *rows;    // Of the groups, from the matrix's first.
  const void *indices;    // From their band's first: 16 bits each up to a width of NARROW_BAND, else 32.
} Bands;

// A column of each side's factors, whose outer product is one of the model's components.
typedef struct {
  const void *own, *other;
} Component;

// Moves the residuals from one component to the next, then fits the own column to them.
typedef struct {
  Matrix ratings;
  Bands bands;
  int32_t other_count;
  void *residuals;  // In the order of the bands.
  void *fits;       // Two zeros for each row, which it leaves so.
  bool shifts;      // Whether to take `removed` from the residuals and add `restored`.
  Component removed, restored;
  const void *other;
  void *own;  // NULL to fit nothing.
  double lambda;
  bool by_count;
} RankOne;

// Ratings in cells, by worker and by block of items. No two workers have the same user.
typedef struct {
  int workers, blocks;
} Grid;

// One pass of stochastic gradient descent over the grid's blocks, which hold items first_item to end_item.
// In turn t, worker w takes block (w × (blocks / workers) + t) mod blocks.
typedef struct {
  Vectors users, items;
  void *user_paces, *item_paces;  // A Pace for each; see factor/rules.h.
  Objective objective;
  Grid grid;

  int32_t first_item, end_item;
  const int64_t *cell_starts;  // workers × blocks + 1.
  const int32_t *rows, *columns;
  const float *values;
  const float *item_shares;  // Each item's share of the ratings in its range.
  uint32_t pass;             // Counts the passes so far.
  double rate;
  bool adaptive;
  bool exclusive;  // All workers end a turn before any starts the next, so none ever share an item.
  bool coarse;     // The items' factors may be kept in half precision meanwhile.
} Descent;

typedef struct {
  // The longest segment that `solve` wants in its schedule.
  int64_t (*segment_limit)(const Device *device, const View *view);
  void (*solve)(Device *device, const Solve *solve);

  // Sets a stride × stride matrix to the sum of the outer products of the given rows.
  void (*gram)(Device *device, const Vectors *vectors, int32_t first, int32_t count, double *gram);

  // Compares predictions with the values, which are 0 if the matrix has none. A row or index past its
  // side's count is unknown. `residuals`, unless NULL, receives value less unclipped prediction.
  void (*compare)(Device *device, const View *view, void *residuals, double *sums);

  // Sets two sums over the given rows: weight × squared factors, and weight × squared bias.
  void (*penalty)(Device *device, const Vectors *vectors, int32_t first, int32_t count, const float *weights,
                  double *sums);

  // Minimises over each own row's bias and factors, one after the other, once. Uses up the residuals.
  void (*coordinates)(Device *device, const View *view, void *residuals);

  // The widest band that `rank_one` can keep in fast memory.
  int32_t (*band_width)(const Device *device);
  void (*rank_one)(Device *device, const RankOne *step);
  // Copies column k of the factors to `column`, or back.
  void (*copy_column)(Device *device, const Vectors *vectors, int k, void *column, bool back);

  // The grid that `descend` wants for this rank's ratings of `items` items at a time.
  Grid (*grid)(const Device *device, const View *view, int64_t items, bool exclusive);
  void (*descend)(Device *device, const Descent *descent);
} FactorKernels;
