#include "factor/settings.h"

#include <string.h>

#include "comm/report.h"
#include "factor/kernels.h"

const char *const SOLVER_NAMES[] = {"als", "ccd++", "ccd", "sgd", "dsgd", NULL};
const char *const PENALTY_NAMES[] = {"weighted", "plain", NULL};
const char *const CONFIDENCE_NAMES[] = {"log", "linear", NULL};
const char *const PRECISION_NAMES[] = {"single", "double", NULL};

static const Design DEFAULTS = {.factors = 32, .lambda = NAN, .bias_lambda = NAN, .alpha = 1};

static Status check_combination(const Settings *settings, const Design *earlier) {
  const Design *design = &settings->design;
  if (design->implicit && settings->solver != SOLVER_ALS)
    return REFUSE("--implicit works only with --solver als");
  if (design->implicit && design->penalty == PENALTY_WEIGHTED)
    return REFUSE("--implicit has no weighted penalty");
  if (!design->implicit && (!isnan(design->alpha) || design->confidence != UNSET))
    return REFUSE("--alpha and --confidence need --implicit");
  if (!is_stochastic(settings) && !isnan(settings->learning_rate))
    return REFUSE("--learning-rate needs --solver sgd or dsgd");
  if (settings->solver != SOLVER_CCD_PLUS && settings->inner_iterations != UNSET)
    return REFUSE("--inner-iterations needs --solver ccd++");
  if (!earlier) return NULL;
  if (design->factors != UNSET && design->factors != earlier->factors)
    return REFUSE("--factors is %d, and the model of --init has %d", design->factors, earlier->factors);
  if (design->implicit != earlier->implicit || (design->no_bias && !earlier->no_bias))
    return REFUSE("the model of --init was trained without %s",
                  design->implicit ? "--implicit" : "--no-bias");
  return NULL;
}

Status settings_complete(Settings *settings, const Design *earlier) {
  Design *design = &settings->design;
  const Design *source = earlier ? earlier : &DEFAULTS;
  design->implicit |= source->implicit;
  TRY(check_combination(settings, earlier));
  design->no_bias |= source->no_bias || design->implicit;
  if (design->factors == UNSET) design->factors = source->factors;
  if (design->precision == UNSET) design->precision = source->precision;
  if (design->penalty == UNSET) design->penalty = design->implicit ? PENALTY_PLAIN : source->penalty;
  if (design->confidence == UNSET) design->confidence = source->confidence;
  if (isnan(design->alpha)) design->alpha = source->alpha;
  design->bias_lambda = design->lambda;
  if (isnan(design->lambda) && design->penalty == source->penalty) {
    design->lambda = source->lambda;
    design->bias_lambda = source->bias_lambda;
  }
  if (settings->iterations == UNSET) settings->iterations = settings->solver <= SOLVER_CCD_PLUS ? 15 : 30;
  if (settings->inner_iterations == UNSET) settings->inner_iterations = 1;
  return NULL;
}

void settings_record(const Settings *settings, cJSON *object) {
  const Design *design = &settings->design;
  json_set(object, "solver", cJSON_CreateString(SOLVER_NAMES[settings->solver]));
  json_set_number(object, "factors", design->factors);
  json_set_number(object, "iterations", settings->iterations);
  json_set_number(object, "lambda", design->lambda);
  json_set_number(object, "bias_lambda", design->bias_lambda);
  json_set(object, "penalty", cJSON_CreateString(PENALTY_NAMES[design->penalty]));
  json_set(object, "precision", cJSON_CreateString(PRECISION_NAMES[design->precision]));
  json_set(object, "no_bias", cJSON_CreateBool(design->no_bias));
  json_set(object, "implicit", cJSON_CreateBool(design->implicit));
  if (settings->solver == SOLVER_CCD_PLUS)
    json_set_number(object, "inner_iterations", settings->inner_iterations);
  if (!design->implicit) return;
  json_set_number(object, "alpha", design->alpha);
  json_set(object, "confidence", cJSON_CreateString(CONFIDENCE_NAMES[design->confidence]));
}

static int recall_choice(const cJSON *object, const char *key, const char *const *names) {
  const char *text = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(object, key));
  for (int i = 0; text && names[i]; i++)
    if (strcmp(text, names[i]) == 0) return i;
  return UNSET;
}

bool design_recall(const cJSON *object, Design *design) {
  double factors = json_number(object, "factors");
  bool implicit = cJSON_IsTrue(cJSON_GetObjectItemCaseSensitive(object, "implicit"));
  *design = (Design){
      .factors = factors >= 1 && factors <= FACTOR_LIMIT ? (int)factors : UNSET,
      .precision = recall_choice(object, "precision", PRECISION_NAMES),
      .penalty = recall_choice(object, "penalty", PENALTY_NAMES),
      .confidence = implicit ? recall_choice(object, "confidence", CONFIDENCE_NAMES) : DEFAULTS.confidence,
      .lambda = json_number(object, "lambda"),
      .bias_lambda = json_number(object, "bias_lambda"),
      .alpha = implicit ? json_number(object, "alpha") : DEFAULTS.alpha,
      .no_bias = cJSON_IsTrue(cJSON_GetObjectItemCaseSensitive(object, "no_bias")),
      .implicit = implicit};
  return design->factors != UNSET && design->precision != UNSET && design->penalty != UNSET &&
         design->confidence != UNSET && design->lambda >= 0 && design->bias_lambda >= 0 && design->alpha >= 0;
}

double settings_core_seconds(const Settings *settings, int64_t ratings) {
  // An iteration and its evaluation, for one rating: about the same for every solver.
  const double fixed_seconds = 30e-9, seconds_per_factor = 1.5e-9;
  return (double)ratings * settings->iterations *
         (fixed_seconds + seconds_per_factor * settings->design.factors);
}
