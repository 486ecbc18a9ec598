#include <stdio.h>

#include "cli/export.h"
#include "cli/factor.h"
#include "cli/itemsets.h"
#include "cli/text.h"
#include "io/arrays/npy.h"
#include "io/table.h"
#include "itemsets/listing.h"

static const Option OPTIONS[] = {{"output", OPTION_TEXT, COMMON(output), "FILE",
                                  "A .tsv or .csv file; .mtx for ratings; .npy for arrays; .txt, .bin or "
                                  ".vec for GloVe and word2vec (default: standard output)",
                                  .letter = 'o'},
                                 {"side", OPTION_CHOICE, FACTOR(side), NULL,
                                  "Whose factors (default: both in a table, the items' in .npy)",
                                  .choices = (const char *const[]){"users", "items", NULL}},
                                 {0}};

typedef struct {
  const Model *model;
  Side side;
  HostVectors vectors;
} Factors;

static void write_real(Line *line, Precision precision, const void *values, int64_t index) {
  if (precision == PRECISION_DOUBLE)
    line_double(line, ((const double *)values)[index]);
  else
    line_float(line, ((const float *)values)[index]);
}

static void write_line(Line *line, int64_t index, const void *context) {
  const Factors *factors = context;
  const Design *design = &factors->model->design;
  line_text(line, span_of(factors->side == USERS ? "user" : "item"));
  line_text(line, name_span(side_names(&factors->model->labels, factors->side), index));
  write_real(line, design->precision, factors->vectors.biases, index);
  for (int k = 0; k < design->factors; k++)
    write_real(line, design->precision, factors->vectors.values, index * design->factors + k);
}

static Status append_side(Call *call, const ModelFile *file, Side side, Table *table) {
  Factors factors = {.model = &file->model, .side = side};
  if (call->job->comm.rank == 0)
    TRY(model_file_vectors(file, &call->memory, side, file->model.design.precision, &factors.vectors));
  return table_append(table, factors.vectors.count, write_line, &factors);
}

static Status export_table(Call *call, const ModelFile *file) {
  char *header = NEW(&call->memory, char, 16 * (FACTOR_LIMIT + 1));
  TRY(arena_status(&call->memory));
  char *end = stpcpy(header, "side\tid\tbias");
  for (int k = 1; k <= file->model.design.factors; k++) end += snprintf(end, 16, "\tfactor_%d", k % 1000);
  Table table;
  Status status = table_open(&table, &call->job->comm, &call->output, header);
  for (Side side = USERS; side < SIDES && !status; side++)
    if (factor_arguments(call)->side == UNSET || factor_arguments(call)->side == (int)side)
      status = append_side(call, file, side, &table);
  return table_close(&table, status);
}

static Status export_model(Call *call) {
  SCOPED_MODEL_FILE ModelFile file = {0};
  bool as_array = has_extension(call->output.path, ".npy");
  if (!as_array) TRY(call_check_table(call));
  TRY(model_file_open(&file, &call->job->comm, call->operands[0]));
  job_phase(call->job, "write");
  if (!as_array) return export_table(call, &file);
  if (call->job->comm.rank != 0) return NULL;
  if (factor_arguments(call)->side == UNSET)
    job_say(call->job, "writing the items' factors; --side users writes the users'");
  const Design *design = &file.model.design;
  HostVectors vectors;
  TRY(model_file_vectors(&file, &call->memory, factor_arguments(call)->side == USERS ? USERS : ITEMS,
                         design->precision, &vectors));
  return npy_write(&call->output, design->precision, vectors.values, vectors.count, design->factors);
}

static Status export_transactions(Call *call) {
  SCOPED_TRANSACTIONS Transactions transactions = {0};
  TRY(call_check_table(call));
  TRY(transactions_read(&call->job->comm, &call->memory, call->operands[0],
                        &(TransactionOptions){.wants_ids = true}, &transactions));
  job_phase(call->job, "write");
  TRY(transactions_write_pairs(&call->job->comm, &call->output, &transactions));
  return call_describe_transactions(call, &transactions);
}

static Status export_itemsets(Call *call, const Source *source) {
  int64_t itemsets = 0;
  TRY(call_check_table(call));
  job_phase(call->job, "write");
  if (call->job->comm.rank == 0) TRY(listing_export(source, &call->output, &itemsets));
  json_set_number(call->job->report.result, "itemsets", (double)itemsets);
  return NULL;
}

static Status run(Call *call) {
  SCOPED_SOURCE Source source = {0};
  if (is_hdf5(call->operands[0])) TRY(source_open(&source, call->operands[0]));
  if (strcmp(source.kind, MODEL_KIND) == 0) return export_model(call);
  if (factor_arguments(call)->side != UNSET)
    return REFUSE("%s: --side is for a model, and this is none", call->operands[0]);
  if (strcmp(source.kind, TRANSACTIONS_KIND) == 0) return export_transactions(call);
  if (strcmp(source.kind, ITEMSETS_KIND) == 0) return export_itemsets(call, &source);
  if (strcmp(source.kind, VOCABULARY_KIND) == 0) return export_vocabulary(call, &source);
  if (strcmp(source.kind, COOCCURRENCE_KIND) == 0) return export_cooccurrence(call, &source);
  if (holds_word_vectors(call->operands[0], source.kind) ||
      holds_word_vectors(call->output.path, source.kind))
    return export_vectors(call);
  if (strcmp(source.kind, SAMPLES_KIND) == 0) return export_samples(call);
  if (strcmp(source.kind, CODES_KIND) == 0) return export_codes(call, &source);
  if (!has_extension(call->output.path, ".mtx")) TRY(call_check_table(call));
  Dataset ratings;
  TRY(factor_read_ratings(call, &(Design){.implicit = call->arguments->implicit}, call->operands[0],
                          TIMES_OPTIONAL, &ratings));
  job_phase(call->job, "write");
  dataset_record(&ratings, call->job->report.result);
  return dataset_write_text(&call->job->comm, &call->output, &ratings);
}

const Command export_command = {"export",
                                {"FILE",
                                 "Write stored data or results for other programs",
                                 "lode export model.h5 --side items -o items.npy",
                                 {OPTIONS, COUNT_OPTIONS, TEXT_OPTIONS, RUN_OPTIONS}},
                                1,
                                1,
                                run,
                                sizeof(FactorArguments)};
