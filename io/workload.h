// The synthetic reference workloads, with the shape of the real thing. See docs/performance.md.
#pragma once

#include "io/output.h"

typedef enum { WORKLOAD_TRAIN, WORKLOAD_TEST, WORKLOAD_BASKETS, WORKLOAD_SURVEY, WORKLOAD_CORPUS } Workload;

// For train and test, `lines` counts users.
Status workload_write(const Writer *writer, Workload workload, int64_t lines, uint64_t seed);
