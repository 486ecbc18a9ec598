#include "signal/delays.h"

#include <math.h>

static const double SHORTEST = 1e-6, GROWTH = 1.01;

void delays_add(Delays *delays, double seconds, int64_t frames) {
  delays->counts[(int)fmin(DELAY_CLASSES - 1, log(fmax(1, seconds / SHORTEST)) / log(GROWTH))] += frames;
  delays->frames += frames;
  delays->worst = fmax(delays->worst, seconds);
}

void delays_report(const Delays *delays, Job *job) {
  int middle = 0;
  for (int64_t seen = delays->counts[0]; 2 * seen < delays->frames;) seen += delays->counts[++middle];
  double median = fmin(delays->worst, SHORTEST * pow(GROWTH, middle + 0.5));
  json_set_number(job->report.result, "median_delay_seconds", median);
  json_set_number(job->report.result, "worst_delay_seconds", delays->worst);
  job_say(job, "delay of a frame: median %.3g ms, worst %.3g ms", 1e3 * median, 1e3 * delays->worst);
}
