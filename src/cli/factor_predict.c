#include "cli/factor.h"
#include "factor/evaluate.h"
#include "io/table.h"

enum { BATCH_PAIRS = 1 << 22 };

typedef struct {
  Triples pairs;
  double *predictions;
  Precision precision;
} Predicted;

static void write_line(Line *line, int64_t index, const void *context) {
  const Predicted *predicted = context;
  line_text(line, name_span(&predicted->pairs.row_names, predicted->pairs.pile.held.rows[index]));
  line_text(line, name_span(&predicted->pairs.column_names, predicted->pairs.pile.held.columns[index]));
  if (predicted->precision == PRECISION_DOUBLE)
    line_double(line, predicted->predictions[index]);
  else
    line_float(line, (float)predicted->predictions[index]);
}

static Status predict(Call *call, const Model *model, Predicted *predicted) {
  const Entries *entries = &predicted->pairs.pile.held;
  int32_t *users = NULL, *items = NULL;
  int64_t room = smaller(entries->count, BATCH_PAIRS);
  Entries batch = {.rows = NEW(&call->memory, int32_t, room), .columns = NEW(&call->memory, int32_t, room)};
  predicted->predictions = NEW(&call->memory, double, entries->count);
  TRY(names_match(&call->memory, &predicted->pairs.row_names, &model->labels.row_names, &users));
  TRY(names_match(&call->memory, &predicted->pairs.column_names, &model->labels.column_names, &items));
  for (int64_t first = 0; first < entries->count; first += room) {
    batch.count = smaller(room, entries->count - first);
    numbers_map(batch.rows, entries->rows + first, batch.count, users);
    numbers_map(batch.columns, entries->columns + first, batch.count, items);
    TRY(predict_pairs(call->job, model, &batch, predicted->predictions + first));
  }
  return NULL;
}

static Status run(Call *call) {
  Job *job = call->job;
  SCOPED_MODEL_FILE ModelFile file = {0};
  TripleOptions options;
  Model model;
  TRY(call_check_table(call));
  TRY(call_triple_options(call, VALUES_IGNORED, TIMES_IGNORED, &options));
  TRY(model_file_open(&file, &job->comm, call->operands[0]));
  Predicted predicted = {.precision = file.model.design.precision};
  TRY(triples_read(&job->comm, &call->memory, call->operands[1], &options, &predicted.pairs));
  // Reading and writing a pair cost more than predicting it, so a GPU would never repay its start.
  TRY(factor_load_model(call, &file, false, 0, &model));
  job_phase(job, "predict");
  TRY(predict(call, &model, &predicted));
  job_phase(job, "write");
  int64_t count = predicted.pairs.pile.held.count;
  TRY(table_write(&job->comm, &call->output, "user\titem\tprediction", count, write_line, &predicted));
  TRY(comm_reduce_integers(&job->comm, &count, 1, COMM_SUM));
  json_set_number(job->report.result, "pairs", (double)count);
  return NULL;
}

const Command factor_predict_command = {"factor predict",
                                        {"MODEL PAIRS",
                                         "Predict the rating of each pair of a user and an item",
                                         "lode factor predict model.h5 pairs.csv -o predictions.tsv",
                                         {TABLE_OPTIONS, TEXT_OPTIONS, RUN_OPTIONS}},
                                        2,
                                        2,
                                        run,
                                        sizeof(FactorArguments)};
