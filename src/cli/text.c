#include "cli/text.h"

#include <stdlib.h>

const Option CORPUS_OPTIONS[] = {
    {"field", OPTION_TEXT, TEXT(settings.format.field), "NAME",
     .help = "Read JSON Lines, and take the text in this field"},
    {"encoding", OPTION_TEXT, COMMON(encoding), "NAME", .help = "Encoding of the corpus (default UTF-8)"},
    {"skip-invalid", OPTION_FLAG, TEXT(settings.format.skip_invalid),
     .help = "Treat bytes that are not text as spaces"},
    {"tokens", OPTION_CHOICE, TEXT(settings.rule), NULL,
     "Runs of letters, marks and numbers, case-folded; or whatever stands between spaces, unchanged", "words",
     .choices = (const char *const[]){"words", "spaces", NULL}},
    {"keep-case", OPTION_FLAG, TEXT(settings.keep_case), .help = "Do not fold the case of words"},
    {"stop-words", OPTION_INPUT, TEXT(settings.stop_words), "FILE",
     .help = "Leave out the words in this file"},
    {"words-encoding", OPTION_TEXT, COMMON(words_encoding), "NAME",
     .help = "Encoding of stop words, and of a vocabulary or vectors in text (default UTF-8)"},
    {"stem", OPTION_TEXT, TEXT(settings.stem), "LANGUAGE",
     .help = "Count stems, by Snowball's rules for a language such as english"},
    {0}};

const Option VOCABULARY_OPTIONS[] = {{"min-count", OPTION_LONG, TEXT(settings.min_count), "N",
                                      "Leave out rarer words", "1", .lowest = 1, .highest = 0x1p62},
                                     MAX_WORDS_OPTION,
                                     {0}};

const Option WINDOW_OPTIONS[] = {
    {"vocab", OPTION_INPUT, TEXT(settings.vocabulary), "FILE",
     .help = "Use these words, in this order, in place of the corpus's own"},
    {"window", OPTION_INTEGER, TEXT(window.width), "N", "How many words away a context may be", "10",
     .lowest = 1, .highest = WINDOW_LIMIT},
    {"context", OPTION_CHOICE, TEXT(window.context), NULL, "On which side of a word its contexts are",
     "symmetric", .choices = (const char *const[]){"symmetric", "left", "right", NULL}},
    {"weight", OPTION_CHOICE, TEXT(window.weight), NULL, "What a context adds: 1 / distance, or 1",
     "harmonic", .choices = (const char *const[]){"harmonic", "flat", NULL}},

    {0}};

Encoding text_words_encoding(const Call *call) {
  return (Encoding){call->arguments->words_encoding, "--words-encoding"};
}

Encoding text_input_encoding(const Call *call) {
  return (Encoding){call->arguments->encoding, ENCODING_OPTION};
}

Status text_complete_settings(Call *call) {
  const Arguments *common = call->arguments;
  TextSettings *settings = &text_arguments(call)->settings;
  settings->format.encoding = encoding_to_convert(common->encoding);
  settings->words_encoding = text_words_encoding(call);
  settings->memory = common->memory;
  if (settings->vocabulary && (settings->min_count > 1 || settings->max_words >= 0))
    return REFUSE("--vocab gives the words, so --min-count and --max-words do not go with it");
  return call_scratch_folder(call, &settings->scratch);
}

static Status list_corpus(Call *call, CorpusFiles *files) {
  const TextSettings *settings = &text_arguments(call)->settings;
  Comm *comm = &call->job->comm;
  TRY(corpus_files_list(comm, &call->memory, call->operands, call->operand_count,
                        settings->format.encoding != NULL, files));
  for (int64_t i = 0; i < files->count && !settings->format.field; i++)
    if (has_extension(files->paths[i], ".jsonl") || has_extension(files->paths[i], ".jsonl.gz"))
      return REFUSE("%s: JSON Lines need --field, to name the member that holds the text", files->paths[i]);
  // Only now are the files inside folders known.
  return call_protect_inputs(call, files->paths, files->count);
}

// A checkpoint is of every file that is read, so folders are listed first.
Status text_open_checkpoint(Call *call, const char *another_input) {
  const TextSettings *settings = &text_arguments(call)->settings;
  const char *others[] = {settings->stop_words, settings->vocabulary, another_input};
  CorpusFiles files = {0};
  if (call->arguments->checkpoint.path) TRY(list_corpus(call, &files));
  Texts inputs = {NEW(&call->memory, const char *, files.count + LENGTH(others)), 0};
  TRY(arena_status(&call->memory));
  for (int64_t i = 0; i < files.count; i++) inputs.texts[inputs.count++] = files.paths[i];
  for (int i = 0; i < LENGTH(others); i++)
    if (others[i]) inputs.texts[inputs.count++] = others[i];
  return call_open_checkpoint(call, &inputs);
}

Status text_choose_device(Call *call, double core_seconds) {
  Job *job = call->job;
  bool moves_vectors = text_arguments(call)->moves_vectors && job->comm.size > 1;
  // All work goes through one queue, and a context with fewer starts and ends sooner.
  if (!moves_vectors) setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1", false);
  // Words and runs travel between hosts, so for those NCCL would be started for nothing.
  if (!moves_vectors && job->options.collectives == COLLECTIVES_AUTO)
    job->options.collectives = COLLECTIVES_MPI;
  return job_choose_device(job, core_seconds);
}

double text_pair_seconds(const Call *call) {
  // What a GPU would save: on the words, and on each place in the window.
  const double word_seconds = 20e-9, place_seconds = 2e-9;
  return word_seconds + place_seconds * text_arguments(call)->window.width;
}

Status text_count_words(Call *call, double core_seconds, Vocabulary *vocabulary, KeptTokens *kept) {
  Job *job = call->job;
  TextSettings *settings = &text_arguments(call)->settings;
  CorpusFiles files;
  TRY(text_complete_settings(call));
  TRY(list_corpus(call, &files));
  TRY(text_choose_device(call, core_seconds * (double)files.expected_bytes));
  TRY(vocabulary_count(job, &call->memory, &files, settings, vocabulary, kept));
  cJSON *result = job->report.result;
  json_set_number(result, "tokens", (double)vocabulary->tokens);
  json_set_number(result, "words", vocabulary->words.count);
  json_set_number(result, "too_long", (double)vocabulary->too_long);
  json_set_number(result, "invalid_bytes", (double)vocabulary->invalid);
  job_say(job, "%lld tokens, %d words", (long long)vocabulary->tokens, vocabulary->words.count);
  int64_t unseen = 0;
  for (int32_t word = 0; word < vocabulary->words.count; word++) unseen += vocabulary->counts[word] == 0;
  if (unseen)
    job_say(job, "%lld words of %s do not occur; was it made with the same --tokens, case and stems?",
            (long long)unseen, settings->vocabulary);
  if (vocabulary->too_long)
    job_say(job, "left out %lld runs of more than %d bytes", (long long)vocabulary->too_long,
            WORD_BYTES_LIMIT);
  if (vocabulary->invalid)
    job_say(job, "passed over %lld bytes that are not UTF-8", (long long)vocabulary->invalid);
  return NULL;
}

void text_retire_device(Call *call) {
  Job *job = call->job;
  if (job->device.backend->retire && !job->link.nccl) job->device.backend->retire(&job->device);
}

cJSON *text_notes(const Call *call) {
  static const char *const keys[] = {"tokens",    "keep_case", "stop_words", "stem",    "min_count",
                                     "max_words", "vocab",     "window",     "context", "weight"};
  cJSON *notes = cJSON_CreateObject();
  for (int i = 0; notes && i < LENGTH(keys); i++)
    json_set(notes, keys[i], cJSON_Duplicate(cJSON_GetObjectItem(call->job->report.options, keys[i]), false));
  return notes;
}

Status text_read_vectors(Call *call, const char *path, Encoding encoding, WordVectors *vectors,
                         cJSON *notes) {
  int64_t repeats = 0;
  TRY(word_vectors_read(&call->memory, path, encoding, vectors, &repeats, notes));
  if (repeats)
    job_say(call->job, "%s: left out %lld vectors of words that had one already", path, (long long)repeats);
  return NULL;
}
