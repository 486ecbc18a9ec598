#include "cli/factor.h"
#include "factor/split.h"
#include "factor/train.h"

static const Option OPTIONS[] = {
    {"output", OPTION_TEXT, COMMON(output), "FILE", "Store the model, as HDF5", .letter = 'o'},
    {"factors", OPTION_INTEGER, FACTOR(settings.design.factors), "N",
     "Factors for each user and item (default 32)", .lowest = 1, .highest = FACTOR_LIMIT},
    {"lambda", OPTION_NUMBER, FACTOR(settings.design.lambda), "L",
     "Weight of the penalty (default: from the ratings' spread and counts)", .lowest = 0, .highest = 1e30},
    {"test", OPTION_INPUT, FACTOR(test), "FILE", .help = "Measure the model on these ratings"},
    {"holdout", OPTION_NUMBER, FACTOR(holdout), "FRACTION",
     "Hold out this share of the ratings, and measure on it", .lowest = 0, .highest = 1},
    {"split", OPTION_CHOICE, FACTOR(split), NULL,
     "Hold out anywhere, a share of each user's, or the latest (default random)",
     .choices = (const char *const[]){"random", "user", "time", NULL}},
    {"test-pairs", OPTION_INPUT, FACTOR(test_pairs), "FILE", .help = "Hold out the ratings of these pairs"},
    {"init", OPTION_INPUT, FACTOR(init), "MODEL", .help = "Continue from this model, and take its settings"},
    {0}};

static Status check_holdout(Call *call) {
  FactorArguments *arguments = factor_arguments(call);
  if (arguments->holdout == 1) return REFUSE("--holdout 1 would leave nothing to train on");
  int ways = (arguments->test != NULL) + (arguments->holdout > 0) + (arguments->test_pairs != NULL);
  if (ways > 1) return REFUSE("give only one of --test, --holdout and --test-pairs");
  if (arguments->split != UNSET && !(arguments->holdout > 0)) return REFUSE("--split needs --holdout");
  if (ways == 0) TRY(triples_test_file(&call->memory, call->operands[0], &arguments->test));
  if (ways == 0 && !arguments->test && arguments->settings.patience != UNSET)
    return REFUSE("--patience needs held-out ratings: give --test, --holdout or --test-pairs");
  return NULL;
}

static Status split(Call *call, const Dataset *ratings, Parts *parts) {
  const FactorArguments *arguments = factor_arguments(call);
  if (!arguments->test_pairs)
    return split_share(call->job, &call->memory, ratings,
                       arguments->split == UNSET ? SPLIT_RANDOM : (SplitKind)arguments->split,
                       arguments->holdout, parts);
  SCOPED Arena scratch = {0};
  TripleOptions options;
  Dataset pairs;
  TRY(call_triple_options(call, VALUES_IGNORED, TIMES_IGNORED, &options));
  options.columns = NULL;
  TRY(dataset_read(&call->job->comm, &scratch, arguments->test_pairs, &options, &pairs, NULL));
  return split_pairs(call->job, &call->memory, ratings, &pairs, parts);
}

static Status read_parts(Call *call, Parts *parts) {
  const FactorArguments *arguments = factor_arguments(call);
  const Design *design = &arguments->settings.design;
  TRY(factor_read_ratings(call, design, call->operands[0],
                          arguments->split == SPLIT_TIME ? TIMES_REQUIRED : TIMES_IGNORED, &parts->training));
  if (arguments->test)
    return factor_read_ratings(call, design, arguments->test, TIMES_IGNORED, &parts->held_out);
  if (!(arguments->holdout > 0) && !arguments->test_pairs) return NULL;
  job_phase(call->job, "split");
  Dataset all = parts->training;
  TRY(split(call, &all, parts));
  shelf_release(&call->memory, &all.matrix);
  return NULL;
}

// The earlier model's biases are measured from its mean, so that stays.
static Status start_model(Call *call, Problem *problem, const ModelFile *earlier, Model *model) {
  Settings *settings = &factor_arguments(call)->settings;
  *model = problem_model(problem, &settings->design);
  settings->design = model->design;
  if (earlier) {
    const Scale *old = &earlier->model.scale;
    model->scale = (Scale){old->mean, model->scale.unit, fmin(old->lowest, model->scale.lowest),
                           fmax(old->highest, model->scale.highest)};
  }
  TRY(train_initialize(problem, settings, &call->device_memory, model));
  for (Side side = USERS; earlier && side < SIDES; side++)
    TRY(model_file_load(earlier, &call->job->device, side, model));
  return NULL;
}

static Status store_model(Call *call, const Problem *problem, const Dataset *held_out,
                          const ModelFile *earlier, Model *model) {
  Job *job = call->job;
  job_phase(job, "write");
  if (held_out->count && !factor_arguments(call)->test)
    TRY(dataset_align(&job->comm, &call->memory, &held_out->matrix, &held_out->labels, &model->labels,
                      UNKNOWNS_DROPPED, &model->withheld));
  if (earlier) TRY(model_file_add_pairs(earlier, &job->comm, &call->memory, &call->depot, model));
  cJSON *notes = cJSON_CreateObject();
  settings_record(&factor_arguments(call)->settings, notes);
  json_set_number(notes, "seed", (double)job->options.seed);
  Status status = model_write(job, &call->output, model, problem->shares[ITEMS].bounds, notes);
  cJSON_Delete(notes);
  return status;
}

static Status train(Call *call, const ModelFile *earlier) {
  Job *job = call->job;
  Settings *settings = &factor_arguments(call)->settings;
  cJSON *result = job->report.result;
  TRY(settings_complete(settings, earlier ? &earlier->model.design : NULL));
  TRY(factor_allow_opencl(job, settings));
  job_expect(job, settings_core_seconds(settings, triples_estimate(call->operands[0])));
  Parts parts = {0};
  Dataset *training = &parts.training, *held_out = &parts.held_out;
  TRY(read_parts(call, &parts));
  TRY(job_choose_device(job, settings_core_seconds(settings, training->count)));
  TRY(job_need(job, training_bytes(settings, &training->labels)));

  job_phase(job, "prepare");
  SCOPED_PROBLEM Problem problem = {0};
  Model model;
  TRY(problem_create(&problem, job, &call->depot, settings, &call->memory, training,
                     earlier ? &earlier->model.labels : NULL));
  if (held_out->count) TRY(problem_add_test(&problem, held_out));
  TRY(start_model(call, &problem, earlier, &model));
  settings_record(settings, job->report.options);
  json_set_number(result, "rows", (double)problem.shares[USERS].active);
  json_set_number(result, "columns", (double)problem.shares[ITEMS].active);
  json_set_number(result, "ratings", (double)training->count);
  json_set_number(result, "duplicates", (double)training->repeats);
  if (held_out->count) json_set_number(result, "test_ratings", (double)held_out->count);
  json_set_number(result, "lambda", model.design.lambda);
  TRY(train_model(&problem, settings, false,
                  &(Resumption){&call->checkpoint, call->checkpoint.is_resumed, NULL}, &model, result));
  if (call->arguments->output) TRY(store_model(call, &problem, held_out, earlier, &model));
  job_phase(job, "finish");
  return call_print_result(call, NULL);
}

static Status run(Call *call) {
  SCOPED_MODEL_FILE ModelFile earlier = {0};
  if (call->arguments->output) TRY(call_check_hdf5(call));
  TRY(check_holdout(call));
  TRY(call_open_depot(call));
  TRY(factor_open_checkpoint(call));
  if (factor_arguments(call)->init)
    TRY(model_file_open(&earlier, &call->job->comm, factor_arguments(call)->init));
  return train(call, factor_arguments(call)->init ? &earlier : NULL);
}

const Command factor_train_command = {
    "factor train",
    {"RATINGS",
     "Train a recommender on ratings, plays or clicks",
     "lode factor train ratings.csv --factors 100 --holdout 0.1 -o model.h5",
     {OPTIONS, SOLVER_OPTIONS, TEXT_OPTIONS, MEMORY_OPTIONS, SCRATCH_OPTIONS, CHECKPOINT_OPTIONS,
      RUN_OPTIONS}},
    1,
    1,
    run,
    sizeof(FactorArguments)};
