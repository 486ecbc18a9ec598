#include "factor/model.h"

#include "core/cpu/backend.h"

// Keeps every row's system positive definite in single precision, even at lambda 0.
static const double LEAST_LAMBDA = 1e-7;
// No product of these overflows, and beyond them nothing would change.
static const double GREATEST_LAMBDA = 1e12, GREATEST_CONFIDENCE = 1e12;

KERNEL_TABLE(FactorKernels, factor_kernels_single)
KERNEL_TABLE(FactorKernels, factor_kernels_double)

const FactorKernels *factor_kernels(const Device *device, Precision precision) {
  return precision == PRECISION_DOUBLE ? factor_kernels_double_on(device) : factor_kernels_single_on(device);
}

// Dividing the ratings by the unit divides the factors by its root, and so lambda by the unit itself.
Objective model_objective(const Model *model) {
  const Design *design = &model->design;
  const Scale *scale = &model->scale;
  double mean = design->no_bias ? 0 : scale->mean;
  return (Objective){.mean = mean,
                     .unit = scale->unit,
                     .lambda = fmin(GREATEST_LAMBDA, fmax(LEAST_LAMBDA, design->lambda / scale->unit)),
                     .bias_lambda = fmin(GREATEST_LAMBDA, fmax(LEAST_LAMBDA, design->bias_lambda)),
                     .lowest = (scale->lowest - mean) / scale->unit,
                     .highest = (scale->highest - mean) / scale->unit,
                     .fallback = (scale->mean - mean) / scale->unit,
                     .biased = !design->no_bias,
                     .by_count = design->penalty == PENALTY_WEIGHTED,
                     .implicit = design->implicit};
}

View model_view(const Model *model, Side side, const Matrix *ratings) {
  return (View){*ratings, model->vectors[side], model->vectors[!side], model_objective(model)};
}

int64_t model_bytes(const Design *design, const Labels *labels, int copies) {
  enum { ROW_BYTES = 64 };
  return ((int64_t)labels->row_names.count + labels->column_names.count) *
         (copies * round_up(design->factors, ROW_ALIGNMENT) * (int64_t)real_bytes(design->precision) +
          ROW_BYTES);
}

Status model_allocate(Arena *arena, Model *model) {
  model->sums = NEW(arena, double, COMPARISON_SUMS);
  for (Side side = USERS; side < SIDES; side++)
    TRY(vectors_allocate(arena, model->design.precision, side_names(&model->labels, side)->count,
                         model->design.factors, &model->vectors[side]));
  return NULL;
}

void model_weigh(const Design *design, Sparse *counts) {
#pragma omp parallel for
  for (int64_t at = 0; at < counts->count; at++) {
    double weight = design->alpha *
                    (design->confidence == CONFIDENCE_LOG ? log1pf(counts->values[at]) : counts->values[at]);
    counts->values[at] = (float)(weight < GREATEST_CONFIDENCE ? weight : GREATEST_CONFIDENCE);
  }
}
