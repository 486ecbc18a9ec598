#include "factor/train.h"

#include <stdio.h>
#include <stdlib.h>

#include "core/random.h"

// Vectors of length 0.3 or so. Where the factors have to carry the mean, they all start on one side of zero.
static Status randomize(Problem *problem, Model *model, Side side) {
  SCOPED Arena scratch = {0};
  const Vectors *vectors = &model->vectors[side];
  Precision precision = model->design.precision;
  HostVectors host = {
      0, vectors->count,
      arena_allocate(&scratch, (int64_t)vectors->count * vectors->width, real_bytes(precision)),
      arena_allocate(&scratch, vectors->count, real_bytes(precision)), 1};
  TRY(arena_status(&scratch));
  bool carries_mean = model->design.no_bias && !model->design.implicit;
  double span = (carries_mean ? 0.52 : 1) / sqrt(vectors->width), centre = carries_mean ? 0 : 0.5;
  RandomPurpose purpose = side == USERS ? RANDOM_USER_FACTORS : RANDOM_ITEM_FACTORS;
#pragma omp parallel for
  for (int64_t row = 0; row < vectors->count; row++)
    for (int k = 0; k < vectors->width; k++)
      real_set(precision, host.values, row * vectors->width + k,
               span * (random_uniform(problem->job->options.seed, purpose, row, k) - centre));
  return vectors_upload(&problem->job->device, precision, vectors, &host);
}

// The exact solvers find the users from the items, so only the stochastic ones need both to start off zero.
Status train_initialize(Problem *problem, const Settings *settings, Arena *memory, Model *model) {
  TRY(model_allocate(memory, model));

  if (is_stochastic(settings)) TRY(randomize(problem, model, USERS));
  return randomize(problem, model, ITEMS);
}

// What the implicit objective charges for predicting anything but 0, summed over all pairs.
static Status all_pairs_loss(Run *run, double *loss) {
  SCOPED Arena scratch = {0};
  SCOPED Arena memory = {.device = run->device};
  int64_t cells = (int64_t)run->model->vectors[USERS].stride * run->model->vectors[USERS].stride;
  double *gram = NEW(&memory, double, cells), *grams = NEW(&scratch, double, SIDES *cells);
  TRY(status_first(arena_status(&memory), arena_status(&scratch)));
  for (Side side = USERS; side < SIDES; side++) {
    TRY(run_gram(run, side, gram));
    TRY(device_download(run->device, grams + side * cells, gram, 0, cells * sizeof *gram));
  }
  for (int64_t i = 0; i < cells; i++) *loss += grams[i] * grams[cells + i];
  return NULL;
}

static Status add_penalties(Run *run, double *objective) {
  const Model *model = run->model;
  Comm *comm = run->link->comm;
  double penalty = 0, sums[2], unit = model->scale.unit;
  for (Side side = USERS; side < SIDES; side++) {
    const Share *share = &run->problem->shares[side];
    int32_t first = (int32_t)share->bounds[comm->rank],
            count = (int32_t)share->bounds[comm->rank + 1] - first;
    run->kernels->penalty(run->device, &model->vectors[side], first, count, share->weights, model->sums);
    TRY(device_download(run->device, sums, model->sums, 0, sizeof sums));
    penalty += model->design.lambda * unit * sums[0] + model->design.bias_lambda * unit * unit * sums[1];
  }
  TRY(comm_reduce_doubles(comm, &penalty, 1, COMM_SUM));
  *objective += penalty;
  return NULL;
}

static Status measure_training(Run *run, int iteration, cJSON *entry) {
  // Predicting the mean alone loses about one unit a rating.
  const double diverged_loss = 10;
  Problem *problem = run->problem;
  Errors errors;
  TRY(evaluate_errors(problem->job, run->model, &problem->shares[USERS].placed, problem->count, &errors));
  double objective = errors.loss, unit = run->model->scale.unit;
  if (run->model->design.implicit) TRY(all_pairs_loss(run, &objective));
  TRY(add_penalties(run, &objective));
  json_set_number(entry, "objective", objective);
  json_set_number(entry, "train_rmse", errors.rmse);
  bool stochastic = is_stochastic(run->settings);
  if (isfinite(objective) &&
      !(stochastic && errors.loss > diverged_loss * (double)problem->count * unit * unit))
    return NULL;
  return FAIL("training diverged in iteration %d, and no model is written; try a %s", iteration,
              stochastic ? "smaller --learning-rate" : "larger --lambda, or --precision double");
}

static Status measure_ranking(Run *run, cJSON *entry) {
  Ranking ranking;
  TRY(run_share_all_items(run));
  int top = run->settings->top == UNSET ? DEFAULT_TOP : run->settings->top;
  TRY(evaluate_ranking(run->problem->job, run->model, &run->problem->test.host, top, &ranking));
  ranking_record(&ranking, "test_", entry);
  return NULL;
}

// Ranking every item for every user can cost more than an iteration, so only patience asks for it each time.
static Status measure_test(Run *run, cJSON *entry) {
  if (run->model->design.implicit)
    return run->settings->patience == UNSET ? NULL : measure_ranking(run, entry);
  const TestSet *test = &run->problem->test;
  Errors errors;
  TRY(evaluate_errors(run->problem->job, run->model, &test->placed, test->count, &errors));
  errors_record(&errors, "test_", entry);
  return NULL;
}

static void copy_vectors(Run *run, const Model *to, const Model *from) {
  for (Side side = USERS; side < SIDES; side++)
    vectors_copy(run->device, from->design.precision, &to->vectors[side], &from->vectors[side]);
}

static void consider(Course *course, const cJSON *entry) {
  Run *run = course->run;
  bool patient = run->settings->patience != UNSET;
  double error =
      run->model->design.implicit ? -json_number(entry, "test_ndcg") : json_number(entry, "test_rmse");
  if (patient && course->best_iteration && !(error < course->best_error)) return;
  course->best_iteration = course->iterations;
  course->best_error = error;
  if (patient) copy_vectors(run, &course->best, run->model);
}

static Status timed_iteration(Run *run, const Solver *solver, double *seconds) {
  Job *job = run->problem->job;
  job_phase(job, "train");
  double started = clock_seconds();
  TRY(solver->iterate(run));
  TRY(device_finish(run->device));
  *seconds = clock_seconds() - started;
  job_phase(job, "evaluate");
  return comm_reduce_doubles(&job->comm, seconds, 1, COMM_MAX);
}

static void show(Progress *progress, int iteration, const cJSON *entry) {
  char detail[64];
  const char *key = cJSON_HasObjectItem(entry, "test_rmse") ? "test_rmse" : "objective";
  snprintf(detail, sizeof detail, "%s %.5g", key, json_number(entry, key));
  progress_update(progress, iteration, detail);
}

static bool is_done(const Course *course) {
  const Settings *settings = course->run->settings;
  return course->iterations >= settings->iterations ||
         (settings->patience != UNSET && course->iterations - course->best_iteration >= settings->patience);
}

static Status iterate_until_done(Course *course) {
  Run *run = course->run;
  const Settings *settings = run->settings;
  SCOPED_PROGRESS Progress progress =
      job_progress(run->problem->job, "train", "iterations", settings->iterations);
  progress_skip(&progress, course->iterations);
  checkpoint_start_steps(course->resumption->checkpoint);
  while (!is_done(course)) {
    cJSON *entry = cJSON_CreateObject();
    if (!cJSON_AddItemToArray(course->history, entry)) return FAIL("out of host memory");
    int iteration = ++course->iterations;
    double seconds = 0;
    TRY(timed_iteration(run, course->solver, &seconds));
    json_set_number(entry, "iteration", iteration);
    json_set_number(entry, "seconds", seconds);
    bool measured = !run->is_trial || settings->patience != UNSET || iteration == settings->iterations;
    if (measured) TRY(measure_training(run, iteration, entry));
    if (measured && run->problem->test.count) TRY(measure_test(run, entry));
    consider(course, entry);
    if (!run->is_trial) show(&progress, iteration, entry);
    if (!is_done(course)) TRY(course_step(course));
  }
  return NULL;
}

static int compare_doubles(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static Status record_result(const Course *course, cJSON *result) {
  Run *run = course->run;
  const cJSON *history = course->history, *best = cJSON_GetArrayItem(history, course->best_iteration - 1);
  int count = course->iterations, filled = 0;
  double *seconds = NEW(&run->memory, double, count);
  TRY(arena_status(&run->memory));
  for (const cJSON *entry = history->child; entry; entry = entry->next)
    seconds[filled++] = json_number(entry, "seconds");
  qsort(seconds, count, sizeof *seconds, compare_doubles);
  for (const cJSON *measure = cJSON_GetArrayItem(best, 0); measure; measure = measure->next)
    if (strcmp(measure->string, "iteration") != 0 && strcmp(measure->string, "seconds") != 0)
      json_set_number(result, measure->string, measure->valuedouble);
  json_set_number(result, "iterations", count);
  if (run->settings->patience != UNSET) json_set_number(result, "best_iteration", course->best_iteration);
  json_set_number(result, "seconds_per_iteration", (seconds[(count - 1) / 2] + seconds[count / 2]) / 2);
  return NULL;
}

static void run_free(Run *run) {
  run_leave_pool(run);
  depot_shrink(run->problem->depot, run->depot_size);
  arena_free(&run->device_memory);
  arena_free(&run->memory);
}

Status train_model(Problem *problem, const Settings *settings, bool is_trial, const Resumption *resumption,
                   Model *model, cJSON *result) {
  static const Solver *const solvers[] = {&als_solver, &ccd_plus_solver, &ccd_solver, &sgd_solver,
                                          &sgd_solver};
  Job *job = problem->job;
  __attribute__((cleanup(run_free))) Run run = {problem,
                                                model,
                                                settings,
                                                factor_kernels(&job->device, model->design.precision),
                                                &job->device,
                                                &job->link,
                                                .device_memory = {.device = &job->device},
                                                .depot_size = problem->depot->size,
                                                .is_trial = is_trial};
  Course course = {&run, solvers[settings->solver], resumption, cJSON_AddArrayToObject(result, "history"),
                   .best = *model};
  if (settings->patience != UNSET) TRY(model_allocate(&run.device_memory, &course.best));
  if (resumption->resumes) TRY(course_recall_model(&course));
  TRY(run_begin_sharing(&run, course.solver));
  TRY(course.solver->start(&run));
  if (resumption->resumes) TRY(course_recall(&course));
  TRY(device_finish(run.device));
  TRY(iterate_until_done(&course));
  run_leave_pool(&run);
  if (settings->patience != UNSET) copy_vectors(&run, model, &course.best);

  TRY(record_result(&course, result));
  // The history is long, so it goes last.
  cJSON_AddItemToObject(result, "history", cJSON_DetachItemViaPointer(result, course.history));
  bool ranks = model->design.implicit ? settings->patience == UNSET : settings->top != UNSET;
  if (problem->test.count && ranks) TRY(measure_ranking(&run, result));
  return device_finish(run.device);
}
