// What the user chooses about a model and its training. UNSET and NaN stand for "not chosen".
#pragma once

#include <cjson/cJSON.h>
#include <math.h>

#include "core/real.h"
#include "core/status.h"

enum { UNSET = -1, DEFAULT_TOP = 10 };

typedef enum { SOLVER_ALS, SOLVER_CCD_PLUS, SOLVER_CCD, SOLVER_SGD, SOLVER_DSGD } SolverKind;
typedef enum { PENALTY_WEIGHTED, PENALTY_PLAIN } Penalty;
typedef enum { CONFIDENCE_LOG, CONFIDENCE_LINEAR } Confidence;

// What a model keeps, and hands on when training continues from it.
typedef struct {
  int factors, precision, penalty, confidence;
  double lambda, bias_lambda, alpha;
  bool no_bias, implicit;
} Design;

typedef struct {
  Design design;
  int solver, iterations, inner_iterations, patience, top;
  double learning_rate;
} Settings;

static inline bool is_stochastic(const Settings *settings) {
  return settings->solver == SOLVER_SGD || settings->solver == SOLVER_DSGD;
}

// Each ends in NULL.
extern const char *const SOLVER_NAMES[], *const PENALTY_NAMES[], *const CONFIDENCE_NAMES[],
                                                                     *const PRECISION_NAMES[];

// Fills in all but lambda, which depends on the data: from `earlier` unless it is NULL, else with defaults.
// Refuses choices that do not go together.
Status settings_complete(Settings *settings, const Design *earlier);

// Sets the members of a JSON object, for reports and models.
void settings_record(const Settings *settings, cJSON *object);
// Returns false if `object` is not such a record.
bool design_recall(const cJSON *object, Design *design);

// An estimate for job_choose_device.
double settings_core_seconds(const Settings *settings, int64_t ratings);
