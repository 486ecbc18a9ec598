#include "cli/factor.h"
#include "factor/evaluate.h"
#include "factor/recommend.h"

static const Option OPTIONS[] = {
    {"user", OPTION_TEXTS, FACTOR(named), "ID", .help = "Serve this user; may be repeated (default: all)"},
    {"ratings", OPTION_INPUT, FACTOR(ratings), "FILE",
     .help = "Serve the users of these ratings, without retraining"},
    {"include-seen", OPTION_FLAG, FACTOR(include_seen),
     .help = "Also show the items that a user already has"},
    {0}};

static Status run(Call *call) {
  Job *job = call->job;
  const FactorArguments *arguments = factor_arguments(call);
  SCOPED_MODEL_FILE ModelFile file = {0};
  Dataset fresh;
  Model model;
  TRY(call_check_table(call));
  TRY(model_file_open(&file, &job->comm, call->operands[0]));
  if (arguments->ratings)
    TRY(factor_read_ratings(call, &file.model.design, arguments->ratings, TIMES_IGNORED, &fresh));
  const Names *users = arguments->ratings ? &fresh.labels.row_names : &file.model.labels.row_names;
  double core_seconds =
      ranking_core_seconds(&file.model, arguments->named.count ? arguments->named.count : users->count);
  if (arguments->ratings) {
    job_allow_opencl(job, file.model.design.precision);
    TRY(job_choose_device(job, core_seconds));
    TRY(job_need(
        job, model_bytes(&file.model.design, &(Labels){*users, file.model.labels.column_names, NULL}, 2)));
    job_phase(job, "load");
    TRY(recommend_fold_in(job, &call->memory, &call->device_memory, &file, &fresh, &model));
    if (!arguments->include_seen) TRY(model_file_add_pairs(&file, &job->comm, &call->memory, NULL, &model));
  } else {
    TRY(factor_load_model(call, &file, !arguments->include_seen, core_seconds, &model));
  }
  return factor_write_lists(call, &model, USERS, users);
}

const Command factor_recommend_command = {
    "factor recommend",
    {"MODEL",
     "List the best new items for users",
     "lode factor recommend model.h5 --user 42 --top 5 --names movies.csv",
     {OPTIONS, LIST_OPTIONS, TABLE_OPTIONS, TEXT_OPTIONS, RUN_OPTIONS}},
    1,
    1,
    run,
    sizeof(FactorArguments)};
