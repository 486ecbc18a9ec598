#include "cli/itemsets.h"
#include "cli/text.h"
#include "comm/partition.h"
#include "io/datasets/dataset.h"
#include "io/hdf5/anndata_read.h"
#include "signal/sampled.h"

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
  TRY(dataset_summarize(&call->job->comm, &ratings.matrix, &summary));
  cJSON *result = call->job->report.result;
  dataset_record(&ratings, result);
  json_set_number(result, "lowest", summary.lowest);
  json_set_number(result, "highest", summary.highest);
  json_set_number(result, "mean", summary.mean);
  json_set_number(result, "deviation", summary.deviation);
  return NULL;
}

static Status describe_transactions(Call *call) {
  SCOPED_TRANSACTIONS Transactions transactions = {0};
  TRY(call_read_transactions(call, &call->memory, false, &transactions));
  return call_describe_transactions(call, &transactions);
}

static Status add_length(Call *call, const Source *source, const char *name, const char *key) {
  Slab slab = {0};
  if (!source_has(source, name)) return NULL;
  TRY(source_describe(source, name, &slab));
  json_set_number(call->job->report.result, key, (double)slab.rows);
  return NULL;
}

static Status describe_word2vec(Call *call) {
  WordVectors vectors;
  TRY(text_read_vectors(call, call->operands[0], text_input_encoding(call), &vectors, NULL));
  json_set_number(call->job->report.result, "words", vectors.count);
  json_set_number(call->job->report.result, "dimensions", vectors.width);
  return NULL;
}

// The sizes that a kind has names of its own for.
static Status add_own_sizes(Call *call, const Source *source) {
  static const struct {
    const char *kind, *array, *rows, *columns;
  } sizes[] = {{VOCABULARY_KIND, "obs/_index", "words", NULL},
               {COOCCURRENCE_KIND, "obs/_index", "words", NULL},
               {COOCCURRENCE_KIND, "X/indices", "pairs", NULL},
               {VECTORS_KIND, VECTORS_ARRAY, "words", "dimensions"},
               {SAMPLES_KIND, MEASUREMENTS_DATASET, "signals", "measurements"}};
  for (int i = 0; i < LENGTH(sizes); i++) {
    Slab slab = {0};
    if (strcmp(source->kind, sizes[i].kind) != 0) continue;
    TRY(source_describe(source, sizes[i].array, &slab));
    json_set_number(call->job->report.result, sizes[i].rows, (double)slab.rows);
    if (sizes[i].columns) json_set_number(call->job->report.result, sizes[i].columns, (double)slab.width);
  }
  return NULL;
}

// Whatever the kind: the shape of the AnnData, if it is one, and its notes.
static Status describe_any(Call *call, const Source *source) {
  TRY(add_length(call, source, "obs/_index", "rows"));
  TRY(add_length(call, source, "var/_index", "columns"));
  TRY(add_length(call, source, "X/indices", "entries"));
  source_scalars(source, "uns", call->job->report.result);
  return add_own_sizes(call, source);
}

static Status run(Call *call) {
  SCOPED_SOURCE Source source = {0};
  cJSON *result = call->job->report.result;
  TRY(call_check_table(call));
  if (is_hdf5(call->operands[0])) TRY(source_open(&source, call->operands[0]));
  bool has_transactions = false;
  TRY(call_has_transactions(call, source.kind, &has_transactions));
  bool is_word2vec = !*source.kind && holds_word_vectors(call->operands[0], source.kind);
  const char *kind = has_transactions ? TRANSACTIONS_KIND
                     : is_word2vec    ? VECTORS_KIND
                     : *source.kind   ? source.kind
                                      : RATINGS_KIND;
  json_set(result, "kind", cJSON_CreateString(kind));
  if (source.format) json_set_number(result, "format", source.format);
  TRY(has_transactions                  ? describe_transactions(call)
      : is_word2vec                     ? describe_word2vec(call)
      : strcmp(kind, RATINGS_KIND) == 0 ? describe_ratings(call)
      : strcmp(kind, MODEL_KIND) == 0   ? describe_model(call, &source)
                                        : describe_any(call, &source));
  return call_print_result(call, &call->output);
}

const Command info_command = {"info",
                              {"FILE",
                               "Say what a file of data or of results holds",
                               "lode info model.h5",
                               {COUNT_OPTIONS, LAYOUT_OPTIONS, TABLE_OPTIONS, TEXT_OPTIONS, RUN_OPTIONS}},
                              1,
                              1,
                              run,
                              sizeof(LayoutArguments)};
