#include "cli/factor.h"
#include "factor/evaluate.h"

static const Option OPTIONS[] = {{"item", OPTION_TEXTS, FACTOR(named), "ID",
                                  .help = "Find the items like this one; may be repeated (default: all)"},
                                 {0}};

static Status run(Call *call) {
  SCOPED_MODEL_FILE ModelFile file = {0};
  Model model;
  TRY(call_check_table(call));
  TRY(model_file_open_items(&file, call->operands[0]));
  const Names *items = &file.model.labels.column_names;
  int named = factor_arguments(call)->named.count;
  TRY(factor_load_model(call, &file, false, ranking_core_seconds(&file.model, named ? named : items->count),
                        &model));
  return factor_write_lists(call, &model, ITEMS, items);
}

const Command factor_similar_command = {"factor similar",
                                        {"MODEL",
                                         "List the items most like an item, by cosine",
                                         "lode factor similar model.h5 --item 50 --top 5",
                                         {OPTIONS, LIST_OPTIONS, TABLE_OPTIONS, TEXT_OPTIONS, RUN_OPTIONS}},
                                        1,
                                        1,
                                        run,
                                        sizeof(FactorArguments)};
