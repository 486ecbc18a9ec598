// Compiled into every build of every back end's kernels.
#include "signal/rules.h"

__attribute__((visibility("default")))
const SignalKernels VARIANT(signal_kernels) = {.draw = VARIANT(signal_draw),
                                               .mix = VARIANT(signal_mix),
                                               .prefers_transform = VARIANT(signal_prefers_transform),
                                               .prepare = VARIANT(signal_prepare),
                                               .release = VARIANT(signal_release),
                                               .shared_bytes = VARIANT(signal_shared_bytes),
                                               .pursue = VARIANT(signal_pursue),
                                               .choose = VARIANT(signal_choose),
                                               .fetch = VARIANT(signal_fetch),
                                               .extend = VARIANT(signal_extend)};
