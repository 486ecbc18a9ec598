// The kernels, as each build of each back end defines them. See core/variant.h.
#pragma once

#include "core/variant.h"
#include "text/vectors/kernels.h"

#ifdef __cplusplus
extern "C" {
#endif

void VARIANT(clear_vectors)(Device *device, const Vectors *vectors);
void VARIANT(multiply_pairs)(Device *device, const WeightedPairs *pairs, const Vectors *dense,
                             const Vectors *result);
void VARIANT(add_indices)(Device *device, const WeightedPairs *pairs, const IndexVectors *indices,
                          const Vectors *result);
void VARIANT(column_products)(Device *device, const Vectors *vectors, double *products);
void VARIANT(transform_vectors)(Device *device, const Vectors *vectors, const float *matrix,
                                const Vectors *result);
void VARIANT(glove_pass)(Device *device, const GlovePass *pass);

#ifdef __cplusplus
}
#endif
