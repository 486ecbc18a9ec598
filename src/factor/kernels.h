// What a back end does for the recommender. Pointers are device buffers, of the table's precision where
// they are void. "Own" is the side whose rows the matrix has, and "other" the side of its indices.
#pragma once

#include "core/backend.h"
#include "core/matrix.h"
#include "core/real.h"

enum { FACTOR_LIMIT = 512 };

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

// What `compare` adds up: the objective's share of the listed pairs, and the errors after clipping.
enum { SUM_LOSS, SUM_SQUARED_ERROR, SUM_ABSOLUTE_ERROR, COMPARISON_SUMS };

// A matrix's rows, cut where their indices cross a multiple of `width`, so that what one band of indices
// points to stays in fast memory. Segments are in the order band, row.
typedef struct {
  int32_t width, count, segment_count, task_count;
  const Segment *segments;
  const int32_t *band_starts, *task_starts;  // Into `segments`. Tasks are about equal in work.
  const int32_t *slots;                      // Each segment's place in the order row, band,
  const int32_t *row_slots;                  // and where each row starts in that order.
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
  void *residuals;
  bool shifts;  // Whether to take `removed` from the residuals and add `restored`.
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

// One pass of stochastic gradient descent over blocks first_block to first_block + grid.blocks, which hold
// items first_item to end_item. In turn t, worker w takes block (w × (blocks / workers) + t) mod blocks.
typedef struct {
  Vectors users, items;
  void *user_paces, *item_paces;  // A Pace for each; see factor/rules.h.
  Objective objective;
  Grid grid;
  int all_blocks, first_block;
  int32_t first_item, end_item;
  const int64_t *cell_starts;  // workers × all_blocks + 1.
  const int32_t *rows, *columns;
  const float *values;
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

  // The widest band, and the number of tasks, that `rank_one` wants.
  void (*band_shape)(const Device *device, int32_t *width, int32_t *task_count);
  void (*rank_one)(Device *device, const RankOne *step);
  // Copies column k of the factors to `column`, or back.
  void (*copy_column)(Device *device, const Vectors *vectors, int k, void *column, bool back);

  // The grid that `descend` wants for this rank's ratings of `items` items at a time.
  Grid (*grid)(const Device *device, const View *view, int64_t items, bool exclusive);
  void (*descend)(Device *device, const Descent *descent);
} FactorKernels;
