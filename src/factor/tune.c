#include "factor/tune.h"

#include "factor/split.h"
#include "factor/train.h"

// The outcome of each trial so far, fold after fold, is a JSON object: a checkpoint keeps them as they are.
static Status run_trial(Problem *problem, Settings settings, const Trial *trial, const Resumption *resumption,
                        cJSON *outcomes) {
  SCOPED Arena memory = {.device = &problem->job->device};
  double started = clock_seconds();
  settings.design.factors = trial->factors;
  settings.design.lambda = settings.design.bias_lambda = trial->lambda;
  Model model = problem_model(problem, &settings.design);
  TRY(train_initialize(problem, &settings, &memory, &model));
  cJSON *result = cJSON_CreateObject();
  Status status = train_model(problem, &settings, true, resumption, &model, result);
  cJSON *outcome = cJSON_CreateObject();
  json_set_number(outcome, "lambda", model.design.lambda);
  json_set_number(outcome, "measure",
                  json_number(result, settings.design.implicit ? "test_ndcg" : "test_rmse"));
  json_set_number(outcome, "seconds", clock_seconds() - started);
  cJSON_Delete(result);
  return status_first(status, cJSON_AddItemToArray(outcomes, outcome) ? NULL : FAIL("out of host memory"));
}

static Status prepare_fold(const Tuning *tuning, Arena *arena, int fold, Problem *problem) {
  Parts parts;
  Settings widest = *tuning->settings;
  widest.design.factors = 1;
  for (int i = 0; i < tuning->count; i++)
    widest.design.factors = (int)larger(widest.design.factors, tuning->trials[i].factors);
  job_phase(tuning->job, "prepare");
  TRY(split_fold(tuning->job, arena, tuning->ratings, tuning->folds, fold, &parts));
  TRY(problem_create(problem, tuning->job, tuning->depot, &widest, arena, &parts.training, NULL));
  return problem_add_test(problem, &parts.held_out);
}

static void summarize(const Tuning *tuning, const cJSON *outcomes, int index) {
  const int folds = tuning->folds, count = tuning->count;
  Trial *trial = &tuning->trials[index];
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

static Status run_trials(const Tuning *tuning, cJSON *outcomes) {
  Checkpoint *checkpoint = tuning->checkpoint;
  int done = cJSON_GetArraySize(outcomes), count = tuning->count, total = tuning->folds * count;
  int64_t depot_size = tuning->depot->size;
  Resumption resumption = {checkpoint, cJSON_HasObjectItem(checkpoint->notes, "history"), outcomes};
  SCOPED_PROGRESS Progress progress = job_progress(tuning->job, "tune", "models", total);
  progress_skip(&progress, done);
  for (int fold = done / count; fold < tuning->folds; fold++) {
    SCOPED Arena memory = {0};
    SCOPED_PROBLEM Problem problem = {0};
    depot_shrink(tuning->depot, depot_size);
    TRY(prepare_fold(tuning, &memory, fold, &problem));
    for (; done < (fold + 1) * count; resumption.resumes = false) {
      TRY(run_trial(&problem, *tuning->settings, &tuning->trials[done % count], &resumption, outcomes));
      progress_update(&progress, ++done, "");
      if (done < total) TRY(checkpoint_step(checkpoint, save_outcomes, outcomes));
    }
  }
  return NULL;
}

Status tune_trials(const Tuning *tuning) {
  const cJSON *earlier = cJSON_GetObjectItemCaseSensitive(tuning->checkpoint->notes, "job");
  cJSON *outcomes = earlier ? cJSON_Duplicate(earlier, true) : cJSON_CreateArray();
  Status status = run_trials(tuning, outcomes);
  for (int i = 0; i < tuning->count && !status; i++) summarize(tuning, outcomes, i);
  cJSON_Delete(outcomes);
  return status;
}
