// Compiled into every build of every back end's kernels.
#include "text/builds.h"

__attribute__((visibility("default")))
const TextKernels VARIANT(text_kernels) = {.cut = VARIANT(cut_text),
                                           .count_words = VARIANT(count_words),
                                           .rehash = VARIANT(rehash_words),
                                           .locate = VARIANT(locate_words),
                                           .sum_rows = VARIANT(sum_rows)};
