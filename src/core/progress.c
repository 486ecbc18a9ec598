#include "core/progress.h"

#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum { BAR_WIDTH = 20 };
static const double TERMINAL_INTERVAL = 0.1, LOG_INTERVAL = 10;

double clock_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

Progress progress_start(const char *label, const char *unit, int64_t total, bool silent) {
  double now = clock_seconds();
  return (Progress){label, unit, total, 0, silent, isatty(STDERR_FILENO), false, now, now};
}

void progress_update(Progress *progress, int64_t done, const char *detail) {
  double now = clock_seconds();
  if (progress->silent || done <= progress->skipped) return;
  if (now - progress->shown < (progress->on_terminal ? TERMINAL_INTERVAL : LOG_INTERVAL)) return;
  progress->shown = now;
  double rate = (double)(done - progress->skipped) / (now - progress->started);
  char bar[BAR_WIDTH + 4] = "";
  if (progress->on_terminal) {
    int filled = (int)(smaller(done, progress->total) * BAR_WIDTH / progress->total);
    snprintf(bar, sizeof bar, "[%-*.*s] ", BAR_WIDTH, filled, "####################");
    fputs("\r\033[K", stderr);
    progress->drawn = true;
  }
  fprintf(stderr, "%s %s%lld/%lld, %.3g %s/s, %.0f s left%s%s%s", progress->label, bar, (long long)done,
          (long long)progress->total, rate, progress->unit, (double)(progress->total - done) / rate,
          *detail ? ", " : "", detail, progress->on_terminal ? "" : "\n");
}

void progress_end(Progress *progress) {
  if (progress->drawn) fputs("\r\033[K", stderr);
  progress->drawn = false;
}
