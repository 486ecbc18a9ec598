// Progress on standard error: a bar on a terminal, an occasional line in a log.
#pragma once

#include "core/basics.h"

// Seconds since some fixed moment.
double clock_seconds(void);

typedef struct {
  const char *label, *unit;
  int64_t total, skipped;
  bool silent, on_terminal, drawn;
  double started, shown;
} Progress;

Progress progress_start(const char *label, const char *unit, int64_t total, bool silent);
// What an earlier run has done does not count toward the rate.
static inline void progress_skip(Progress *progress, int64_t done) { progress->skipped = done; }
// `detail` follows the figures, and may be empty.
void progress_update(Progress *progress, int64_t done, const char *detail);
// Wipes the bar.
void progress_end(Progress *progress);
#define SCOPED_PROGRESS __attribute__((cleanup(progress_end)))
