#include "cli/factor.h"
#include "factor/evaluate.h"

static const Option OPTIONS[] = {
    {"top", OPTION_INTEGER, FACTOR(settings.top), "N",
     "Measure the ranking at N too (default 10 for an implicit model)", .lowest = 1, .highest = INFINITY},
    {0}};

static Status run(Call *call) {
  Job *job = call->job;
  cJSON *result = job->report.result;
  SCOPED_MODEL_FILE ModelFile file = {0};
  Dataset ratings;
  Model model;
  Sparse aligned;
  TRY(call_check_table(call));
  TRY(call_open_depot(call));
  TRY(model_file_open(&file, &job->comm, call->operands[0]));
  TRY(factor_read_ratings(call, &file.model.design, call->operands[1], TIMES_IGNORED, &ratings));
  int top = factor_arguments(call)->settings.top == UNSET && file.model.design.implicit
                ? DEFAULT_TOP
                : factor_arguments(call)->settings.top;
  TRY(factor_load_model(call, &file, top != UNSET,
                        top == UNSET ? 0 : ranking_core_seconds(&file.model, ratings.labels.row_names.count),
                        &model));
  TRY(dataset_align(&job->comm, &call->memory, &ratings.matrix, &ratings.labels, &model.labels, UNKNOWNS_KEPT,
                    &aligned));
  shelf_release(&call->memory, &ratings.matrix);

  job_phase(job, "evaluate");
  json_set_number(result, "ratings", (double)ratings.count);
  json_set_number(result, "duplicates", (double)ratings.repeats);
  __attribute__((cleanup(conveyor_close))) Conveyor conveyor =
      conveyor_make(&job->device, shelf_depot(&aligned), window_entries(&call->depot));
  Blocks placed;
  Errors errors;
  Ranking ranking;
  TRY(blocks_create(&conveyor, &call->memory, &call->device_memory, &aligned, true, &placed));
  TRY(evaluate_errors(job, &model, &placed, ratings.count, &errors));
  if (!model.design.implicit) errors_record(&errors, "", result);
  if (top != UNSET) {
    TRY(evaluate_ranking(job, &model, &aligned, top, &ranking));
    ranking_record(&ranking, "", result);
  }
  return call_print_result(call, &call->output);
}

const Command factor_evaluate_command = {
    "factor evaluate",
    {"MODEL RATINGS",
     "Measure a model's errors or its ranking",
     "lode factor evaluate model.h5 test.csv --top 10",
     {OPTIONS, TABLE_OPTIONS, TEXT_OPTIONS, MEMORY_OPTIONS, SCRATCH_OPTIONS, RUN_OPTIONS}},
    2,
    2,
    run,
    sizeof(FactorArguments)};
