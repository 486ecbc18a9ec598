#include "factor/tune.h"

#include "factor/split.h"
#include "factor/train.h"

// The outcome of each trial so far, fold after fold, is a JSON object: a checkpoint keeps them as they are.
static Status run_trial(Problem *problem, const TestSet *test, Settings settings, const Trial *trial,
                        const Resumption *resumption, cJSON *outcomes) {
  SCOPED Arena memory = {.device = &problem->job->device};
  double started = clock_seconds();
  settings.design.factors = trial->factors;
  settings.design.lambda = settings.design.bias_lambda = trial->lambda;
  Model model = problem_model(problem, &settings.design);
  TRY(train_initialize(problem, &settings, &memory, &model));
  cJSON *result = cJSON_CreateObject();
  Status status = train_model(problem, &settings, test, true, resumption, &model, result);
  cJSON *outcome = cJSON_CreateObject();
  json_set_number(outcome, "lambda", model.design.lambda);
  json_set_number(outcome, "measure",
                  json_number(result, settings.design.implicit ? "test_ndcg" : "test_rmse"));
  json_set_number(outcome, "seconds", clock_seconds() - started);
  cJSON_Delete(result);
  return status_first(status, cJSON_AddItemToArray(outcomes, outcome) ? NULL : FAIL("out of host memory"));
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

static void summarize(const cJSON *outcomes, int folds, Trial *trials, int count, int index) {
  Trial *trial = &trials[index];
  double lambda = 0, squares = 0;
  for (int fold = 0; fold < folds; fold++) {
    const cJSON *outcome = cJSON_GetArrayItem(outcomes, fold * count + index);
    lambda += json_number(outcome, "lambda") / folds;
    trial->mean += json_number(outcome, "measure") / folds;
    trial->seconds += json_number(outcome, "seconds") / folds;
  }
  for (int fold = 0; fold < folds; fold++)
    squares +=
        pow(json_number(cJSON_GetArrayItem(outcomes, fold * count + index), "measure") - trial->mean, 2);
  trial->spread = sqrt(squares / (folds - 1));
  if (isnan(trial->lambda)) trial->lambda = lambda;
}

static Status save_outcomes(void *outcomes, Store *store, Arena *arena, cJSON *notes) {
  json_set(notes, "job", cJSON_Duplicate(outcomes, true));
  return NULL;
}

static Status run_trials(Job *job, Checkpoint *checkpoint, const Dataset *ratings, const Settings *settings,
                         int folds, const Trial *trials, int count, cJSON *outcomes) {
  int done = cJSON_GetArraySize(outcomes), total = folds * count;
  Resumption resumption = {checkpoint, cJSON_HasObjectItem(checkpoint->notes, "history"), outcomes};
  SCOPED_PROGRESS Progress progress = job_progress(job, "tune", "models", total);
  progress_skip(&progress, done);
  for (int fold = done / count; fold < folds; fold++) {
    SCOPED Arena memory = {0};
    SCOPED_PROBLEM Problem problem = {0};
    TestSet test;
    TRY(prepare_fold(job, &memory, ratings, settings, folds, fold, &problem, &test));
    for (; done < (fold + 1) * count; resumption.resumes = false) {
      TRY(run_trial(&problem, &test, *settings, &trials[done % count], &resumption, outcomes));
      progress_update(&progress, ++done, "");
      if (done < total) TRY(checkpoint_step(checkpoint, save_outcomes, outcomes));
    }
  }
  return NULL;
}

Status tune_trials(Job *job, Checkpoint *checkpoint, const Dataset *ratings, const Settings *settings,
                   int folds, Trial *trials, int count) {
  const cJSON *earlier = cJSON_GetObjectItemCaseSensitive(checkpoint->notes, "job");
  cJSON *outcomes = earlier ? cJSON_Duplicate(earlier, true) : cJSON_CreateArray();
  Status status = run_trials(job, checkpoint, ratings, settings, folds, trials, count, outcomes);
  for (int i = 0; i < count && !status; i++) summarize(outcomes, folds, trials, count, i);
  cJSON_Delete(outcomes);
  return status;
}
