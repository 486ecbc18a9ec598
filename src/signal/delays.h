// The delays of a stream's frames, in fixed memory however long it runs.
#pragma once

#include "comm/job.h"

// Each class is 1% wider than the one before, from a microsecond to hours.
enum { DELAY_CLASSES = 2400 };

typedef struct {
  int64_t counts[DELAY_CLASSES], frames;
  double worst;
} Delays;

void delays_add(Delays *delays, double seconds, int64_t frames);
// Adds the median and the worst to the report, and says them.
void delays_report(const Delays *delays, Job *job);
