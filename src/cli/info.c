#include "cli/command.h"
#include "comm/partition.h"
#include "io/dataset.h"
#include "io/hdf5/anndata_read.h"

static Status describe_model(Call *call, const Source *source) {
  cJSON *result = call->job->report.result;
  Names users, items;
  Slab pairs = {0};
  TRY(anndata_read_names(source, &call->memory, "obs", &users));
  TRY(anndata_read_names(source, &call->memory, "var", &items));
  TRY(source_describe(source, "X/indices", &pairs));
  json_set_number(result, "rows", users.count);
  json_set_number(result, "columns", items.count);
  json_set_number(result, "ratings", (double)pairs.rows);
  source_scalars(source, "uns", result);
  return NULL;
}

static Status describe_ratings(Call *call) {
  TripleOptions options;
  Dataset ratings;
  Summary summary;
  TRY(call_triple_options(call, call->arguments->implicit ? VALUES_COUNTS : VALUES_REQUIRED, TIMES_IGNORED,
                          &options));
  TRY(dataset_read(&call->job->comm, &call->memory, call->operands[0], &options, &ratings, NULL));
  TRY(partition_summarize(&call->job->comm, &ratings.matrix, &summary));
  cJSON *result = call->job->report.result;
  dataset_record(&ratings, result);
  json_set_number(result, "lowest", summary.lowest);
  json_set_number(result, "highest", summary.highest);
  json_set_number(result, "mean", summary.mean);
  json_set_number(result, "deviation", summary.deviation);
  return NULL;
}

static Status run(Call *call) {
  SCOPED_SOURCE Source source = {0};
  cJSON *result = call->job->report.result;
  TRY(call_check_table(call));
  if (is_hdf5(call->operands[0])) TRY(source_open(&source, call->operands[0]));
  json_set(result, "kind", cJSON_CreateString(*source.kind ? source.kind : RATINGS_KIND));
  if (source.format) json_set_number(result, "format", source.format);
  TRY(strcmp(source.kind, MODEL_KIND) == 0 ? describe_model(call, &source) : describe_ratings(call));
  return call_print_result(call, &call->output);
}

const Command info_command = {"info",
                              {"FILE",
                               "Say what a model or a ratings file holds",
                               "lode info model.h5",
                               {COUNT_OPTIONS, TABLE_OPTIONS, TEXT_OPTIONS, RUN_OPTIONS}},
                              1,
                              1,
                              run,
                              sizeof(Arguments)};
