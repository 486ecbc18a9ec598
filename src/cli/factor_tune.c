#include "cli/factor.h"
#include "factor/problem.h"
#include "factor/tune.h"
#include "io/table.h"

static const Option OPTIONS[] = {
    {"folds", OPTION_INTEGER, FACTOR(folds), "K", "Parts to cut the ratings into", "5", .lowest = 2,
     .highest = 1000},
    {"factors", OPTION_NUMBERS, FACTOR(factor_grid), "N,...", "Numbers of factors to try", "32", .lowest = 1,
     .highest = FACTOR_LIMIT},
    {"lambda", OPTION_NUMBERS, FACTOR(lambda_grid), "L,...",
     "Weights of the penalty to try (default: as `factor train` chooses)", .lowest = 0, .highest = 1e30},
    {0}};

typedef struct {
  Trial *trials;
  int count, best;
} Results;

static Status make_grid(Call *call, Results *grid) {
  const Numbers *factors = &factor_arguments(call)->factor_grid,
                *lambdas = &factor_arguments(call)->lambda_grid;
  grid->trials = NEW(&call->memory, Trial, factors->count * larger(1, lambdas->count));
  TRY(arena_status(&call->memory));
  for (int i = 0; i < factors->count; i++) {
    if (factors->numbers[i] != floor(factors->numbers[i]))
      return REFUSE("--factors takes whole numbers, not %g", factors->numbers[i]);
    for (int j = 0; j < larger(1, lambdas->count); j++)
      grid->trials[grid->count++] =
          (Trial){.factors = (int)factors->numbers[i], .lambda = lambdas->count ? lambdas->numbers[j] : NAN};
  }
  return NULL;
}

static double core_seconds(const Call *call, const Results *grid, int64_t ratings) {
  Settings settings = factor_arguments(call)->settings;
  double seconds = 0;
  for (int i = 0; i < grid->count; i++) {
    settings.design.factors = grid->trials[i].factors;
    seconds += settings_core_seconds(&settings, ratings) * (factor_arguments(call)->folds - 1);
  }
  return seconds;
}

static void write_line(Line *line, int64_t index, const void *context) {
  const Results *grid = context;
  const Trial *trial = &grid->trials[index];
  line_double(line, trial->factors);
  line_float(line, (float)trial->lambda);
  line_float(line, (float)trial->mean);
  line_float(line, (float)trial->spread);
  line_float(line, (float)trial->seconds);
  line_double(line, index == grid->best);
}

static Status run(Call *call) {
  Job *job = call->job;
  Settings *settings = &factor_arguments(call)->settings;
  Results grid = {0};
  Dataset ratings;
  settings->design.factors = UNSET;
  settings->design.lambda = NAN;
  TRY(call_check_table(call));
  TRY(call_open_depot(call));
  TRY(factor_open_checkpoint(call));
  TRY(settings_complete(settings, NULL));
  TRY(make_grid(call, &grid));
  TRY(factor_allow_opencl(job, settings));
  job_expect(job, core_seconds(call, &grid, triples_estimate(call->operands[0])));
  TRY(factor_read_ratings(call, &settings->design, call->operands[0], TIMES_IGNORED, &ratings));
  TRY(job_choose_device(job, core_seconds(call, &grid, ratings.count)));
  Settings widest = *settings;
  for (int i = 0; i < grid.count; i++)
    widest.design.factors = (int)larger(widest.design.factors, grid.trials[i].factors);
  TRY(job_need(job, training_bytes(&widest, &ratings.labels)));
  TRY(tune_trials(&(Tuning){job, &call->checkpoint, &call->depot, &ratings, settings,
                            factor_arguments(call)->folds, grid.trials, grid.count}));

  job_phase(job, "write");
  bool implicit = settings->design.implicit;
  for (int i = 0; i < grid.count; i++)
    if (implicit ? grid.trials[i].mean > grid.trials[grid.best].mean
                 : grid.trials[i].mean < grid.trials[grid.best].mean)
      grid.best = i;
  const Trial *best = &grid.trials[grid.best];
  json_set_number(job->report.result, "best_factors", best->factors);
  json_set_number(job->report.result, "best_lambda", best->lambda);
  json_set_number(job->report.result, implicit ? "best_ndcg" : "best_rmse", best->mean);
  TRY(table_write(&job->comm, &call->output,
                  implicit ? "factors\tlambda\tndcg_mean\tndcg_std\tseconds\tbest"
                           : "factors\tlambda\trmse_mean\trmse_std\tseconds\tbest",
                  job->comm.rank == 0 ? grid.count : 0, write_line, &grid));
  job_say(job, "best: --factors %d --lambda %g", best->factors, best->lambda);
  return NULL;
}

const Command factor_tune_command = {
    "factor tune",
    {"RATINGS",
     "Compare settings by cross-validation",
     "lode factor tune ratings.csv --folds 5 --factors 10,40 --lambda 0.05,0.1",
     {OPTIONS, SOLVER_OPTIONS, TABLE_OPTIONS, TEXT_OPTIONS, MEMORY_OPTIONS, SCRATCH_OPTIONS,
      CHECKPOINT_OPTIONS, RUN_OPTIONS}},
    1,
    1,
    run,
    sizeof(FactorArguments)};
