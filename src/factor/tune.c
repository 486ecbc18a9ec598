#include "factor/tune.h"

#include "factor/split.h"
#include "factor/train.h"

typedef struct {
  double lambda, measure, seconds;
} Outcome;

static Status run_trial(Problem *problem, const TestSet *test, Settings settings, const Trial *trial,
                        Outcome *outcome) {
  SCOPED Arena memory = {.device = &problem->job->device};
  double started = clock_seconds();
  settings.design.factors = trial->factors;
  settings.design.lambda = settings.design.bias_lambda = trial->lambda;
  Model model = problem_model(problem, &settings.design);
  TRY(train_initialize(problem, &settings, &memory, &model));
  cJSON *result = cJSON_CreateObject();
  Status status = train_model(problem, &settings, test, true, &model, result);
  *outcome = (Outcome){model.design.lambda,
                       json_number(result, settings.design.implicit ? "test_ndcg" : "test_rmse"),
                       clock_seconds() - started};
  cJSON_Delete(result);
  return status;
}

static Status prepare_fold(Job *job, Arena *arena, const Dataset *ratings, const Settings *settings,
                           int folds, int fold, Problem *problem, TestSet *test) {
  uint8_t *marks = NULL;
  Dataset training, held_out;
  job_phase(job, "prepare");
  TRY(split_mark_fold(job, arena, ratings, folds, fold, &marks));
  TRY(split_apply(job, arena, ratings, marks, &training, &held_out));
  TRY(problem_create(problem, job, settings, arena, &training, NULL));
  return test_set_create(problem, &held_out, test);
}

static void summarize(const Outcome *outcomes, int folds, Trial *trial) {
  double lambda = 0, squares = 0;
  for (int fold = 0; fold < folds; fold++) {
    lambda += outcomes[fold].lambda / folds;
    trial->mean += outcomes[fold].measure / folds;
    trial->seconds += outcomes[fold].seconds / folds;
  }
  for (int fold = 0; fold < folds; fold++) squares += pow(outcomes[fold].measure - trial->mean, 2);
  trial->spread = sqrt(squares / (folds - 1));
  if (isnan(trial->lambda)) trial->lambda = lambda;
}

Status tune_trials(Job *job, const Dataset *ratings, const Settings *settings, int folds, Trial *trials,
                   int count) {
  SCOPED Arena scratch = {0};
  SCOPED_PROGRESS Progress progress = job_progress(job, "tune", "models", (int64_t)folds * count);
  Outcome *outcomes = NEW(&scratch, Outcome, (int64_t)count * folds);
  TRY(arena_status(&scratch));
  for (int fold = 0; fold < folds; fold++) {
    SCOPED Arena memory = {0};
    SCOPED_PROBLEM Problem problem = {0};
    TestSet test;
    TRY(prepare_fold(job, &memory, ratings, settings, folds, fold, &problem, &test));
    for (int64_t i = 0; i < count; i++) {
      TRY(run_trial(&problem, &test, *settings, &trials[i], &outcomes[i * folds + fold]));
      progress_update(&progress, (int64_t)fold * count + i + 1, "");
    }
  }
  for (int64_t i = 0; i < count; i++) summarize(outcomes + i * folds, folds, &trials[i]);
  return NULL;
}
