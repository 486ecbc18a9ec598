#include "cli/text.h"

// What a GPU would save, for each byte. Reading and ordering take as long with one.
static const double CORE_SECONDS = 4e-9;

static const Option OPTIONS[] = {
    {"output", OPTION_TEXT, COMMON(output), "FILE",
     "A .tsv, .csv or .h5 file, or .txt for GloVe (default: standard output)", .letter = 'o'},
    {0}};

static Status run(Call *call) {
  Vocabulary vocabulary;
  if (has_extension(call->output.path, ".bin"))
    return REFUSE("cannot write %s: GloVe's vocabulary is a .txt file", call->output.path);
  TRY(names_hdf5(call->output.path) ? call_check_hdf5(call) : call_check_table(call));
  TRY(text_count_words(call, CORE_SECONDS, &vocabulary, NULL));
  text_retire_device(call);
  job_phase(call->job, "write");
  cJSON *notes = text_notes(call);
  Status status = notes ? vocabulary_write(&call->job->comm, &call->output, &vocabulary, notes)
                        : FAIL("out of host memory");
  cJSON_Delete(notes);
  return status;
}

const Command text_vocab_command = {
    "text vocab",
    {"CORPUS...",
     "Count the words of files, folders or standard input (-)",
     "lode text vocab corpus/ --min-count 5 -o vocab.tsv",
     {OPTIONS, VOCABULARY_OPTIONS, CORPUS_OPTIONS, MEMORY_OPTIONS, RUN_OPTIONS}},
    1,
    INT32_MAX,
    run,
    sizeof(TextArguments)};
