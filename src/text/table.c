// Compiled into every build of every back end's kernels.
#include "text/builds.h"
#include "text/vectors/builds.h"

__attribute__((visibility("default")))
const TextKernels VARIANT(text_kernels) = {.cut = VARIANT(cut_text),
                                           .count_words = VARIANT(count_words),
                                           .rehash = VARIANT(rehash_words),
                                           .locate = VARIANT(locate_words),
                                           .sum_rows = VARIANT(sum_rows)};

__attribute__((visibility("default")))
const EmbeddingKernels VARIANT(embedding_kernels) = {.clear = VARIANT(clear_vectors),
                                                     .multiply = VARIANT(multiply_pairs),
                                                     .add_indices = VARIANT(add_indices),
                                                     .gram = VARIANT(column_products),
                                                     .transform = VARIANT(transform_vectors),
                                                     .glove = VARIANT(glove_pass)};
