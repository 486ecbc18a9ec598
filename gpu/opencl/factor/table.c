// Lacks the entries of `ccd`, `sgd` and `dsgd`, which the commands therefore keep away from OpenCL.
#include "factor/table.h"

__attribute__((visibility("default")))
const FactorKernels VARIANT(factor_kernels) = {.segment_limit = VARIANT(segment_limit),
                                               .solve = VARIANT(solve),
                                               .gram = VARIANT(gram),
                                               .compare = VARIANT(compare),
                                               .penalty = VARIANT(penalty),
                                               .band_width = VARIANT(band_width),
                                               .rank_one = VARIANT(rank_one),
                                               .copy_column = VARIANT(copy_column)};
