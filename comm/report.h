// The account of a run that --report writes: options, time and traffic by phase, and the result.
#pragma once

#include <cjson/cJSON.h>

#include "comm/link.h"

enum { PHASE_LIMIT = 16 };

typedef struct {
  const char *name;
  double seconds, seconds_waited;
  int64_t bytes_sent;
} Phase;

typedef struct {
  cJSON *options, *result;
  Phase phases[PHASE_LIMIT];
  int phase_count;
  Phase *current;
  double started;
  Phase before;  // The clock and the counts when the current phase began.
} Report;

Status report_open(Report *report);
void report_close(Report *report);

// Ends the current phase. All ranks go through the same phases; a name may come back, and NULL is none.
void report_phase(Report *report, const char *name, const Comm *comm);

// Sets or replaces a member. A number that is not finite becomes null.
void json_set(cJSON *object, const char *key, cJSON *value);
void json_set_number(cJSON *object, const char *key, double value);
// NaN if there is no such number.
double json_number(const cJSON *object, const char *key);

// Combines the ranks' figures. The caller frees `json`.
Status report_render(Report *report, const char *command, const Link *link, int threads, char **json);
