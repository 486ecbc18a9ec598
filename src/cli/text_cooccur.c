#include "cli/text.h"

static const Option OPTIONS[] = {
    {"output", OPTION_TEXT, COMMON(output), "FILE",
     "A .h5, .tsv or .csv file, or .bin for GloVe (default: standard output)", .letter = 'o'},
    {0}};

static Status write_pairs(Call *call, const Vocabulary *vocabulary, KeptTokens *kept, PairTotals *totals) {
  const TextArguments *arguments = text_arguments(call);
  cJSON *notes = text_notes(call);
  if (!notes) return FAIL("out of host memory");
  PairFile file;
  Status status =
      pair_file_open(&file, &call->job->comm, &call->checkpoint, &call->output, vocabulary, notes);
  if (!status)
    status = cooccur_count(call->job, &arguments->settings, arguments->window, vocabulary, kept,
                           pair_file_append, &file, totals);
  if (!status) text_retire_device(call);
  job_phase(call->job, "write");
  status = pair_file_close(&file, status);
  cJSON_Delete(notes);
  return status;
}

static Status run(Call *call) {
  SCOPED_TOKENS KeptTokens kept = {0};
  Vocabulary vocabulary;
  PairTotals totals = {0};
  TRY(names_hdf5(call->output.path) ? call_check_hdf5(call) : call_check_table(call));
  TextSettings *settings = &text_arguments(call)->settings;
  settings->checkpoint = &call->checkpoint;
  settings->save_sink = pair_file_save;
  TRY(text_open_checkpoint(call, NULL));
  // A file is kept once it is begun. Anything else is refused now, before the work.
  if (call->output.is_direct) TRY(checkpoint_keep_output(&call->checkpoint, &call->output));
  TRY(text_count_words(call, text_pair_seconds(call), &vocabulary, &kept));
  TRY(write_pairs(call, &vocabulary, &kept, &totals));
  cJSON *result = call->job->report.result;
  json_set_number(result, "pairs", (double)totals.pairs);
  json_set_number(result, "sum", totals.sum);
  json_set_number(result, "units_per_count", (double)totals.unit);
  json_set_number(result, "runs", (double)totals.runs);
  json_set_number(result, "spilled_bytes", (double)totals.spilled_bytes);
  job_say(call->job, "%lld pairs", (long long)totals.pairs);
  return NULL;
}

const Command text_cooccur_command = {
    "text cooccur",
    {"CORPUS...",
     "Count how often words stand near each other",
     "lode text cooccur corpus.txt.gz --window 10 --memory 20G -o counts.h5",
     {OPTIONS, WINDOW_OPTIONS, VOCABULARY_OPTIONS, CORPUS_OPTIONS, MEMORY_OPTIONS, SCRATCH_OPTIONS,
      CHECKPOINT_OPTIONS, RUN_OPTIONS}},
    1,
    INT32_MAX,
    run,
    sizeof(TextArguments)};
