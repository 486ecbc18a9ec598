// What a back end's kernel files include: the table's entries, and the way from its structs to the rules.
#pragma once

#include "factor/kernels.h"
#include "factor/rules.h"

// Each back end implements these once, and src/factor/table.c lists them.
#ifdef __cplusplus
extern "C" {
#endif
int64_t VARIANT(segment_limit)(const Device *device, const View *view);
void VARIANT(solve)(Device *device, const Solve *solve);
void VARIANT(gram)(Device *device, const Vectors *vectors, int32_t first, int32_t count, double *gram);
void VARIANT(compare)(Device *device, const View *view, void *residuals, double *sums);
void VARIANT(penalty)(Device *device, const Vectors *vectors, int32_t first, int32_t count,
                      const float *weights, double *sums);
void VARIANT(coordinates)(Device *device, const View *view, void *residuals);
int32_t VARIANT(band_width)(const Device *device);
void VARIANT(rank_one)(Device *device, const RankOne *step);
void VARIANT(copy_column)(Device *device, const Vectors *vectors, int k, void *column, bool back);
Grid VARIANT(grid)(const Device *device, const View *view, int64_t items, bool exclusive);
void VARIANT(descend)(Device *device, const Descent *descent);
#ifdef __cplusplus
}
#endif

PORTABLE Terms terms_of(const Objective *o) {
  Terms terms = {(Real)o->mean,   (Real)(1 / o->unit), (Real)o->lambda,   (Real)o->bias_lambda,
                 (Real)o->lowest, (Real)o->highest,    (Real)o->fallback, o->biased,
                 o->by_count,     o->implicit};
  return terms;
}

PORTABLE void finish_fit(const RankOne *step, int32_t row) {
  Fit *fit = (Fit *)step->fits + row;
  int64_t length = row_length(&step->ratings, row);
  if (step->own && length > 0)
    ((Real *)step->own)[step->ratings.first_row + row] =
        fitted_factor(*fit, (Real)step->lambda, step->by_count, length);
  fit->slope = fit->curvature = 0;
}

PORTABLE int64_t cell_of(const Descent *descent, int worker, int turn) {
  int block = (worker * (descent->grid.blocks / descent->grid.workers) + turn) % descent->grid.blocks;
  return (int64_t)worker * descent->grid.blocks + block;
}
