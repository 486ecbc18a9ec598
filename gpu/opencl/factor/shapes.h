// What the kernels and their launchers have to agree on.
#pragma once

// The quads that a thread of als_gram.cl fetches for each stage. More cost too many registers,
// and fewer leave no room for the parts of a product.
enum { GRAM_LOADS = 4 };

// The ratings that als_direct.cl takes at a time, if the group has fewer threads.
enum { LEAST_BATCH = 32 };

// Of the other side: the removed, the restored and the fitted.
enum { SWEEP_COLUMNS = 3 };
