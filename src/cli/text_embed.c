#include <math.h>
#include <stdio.h>
#include <sys/stat.h>

#include "cli/text.h"
#include "text/vectors/embed.h"
#include "text/vectors/stored_counts.h"
#include "text/vectors/update.h"
#include "text/word_files.h"

typedef struct {
  TextArguments text;
  EmbedSettings settings;
  const char *init;
} EmbedArguments;

#define EMBED(member) offsetof(EmbedArguments, member)

static const char *const METHOD_NAMES[] = {"svd", "glove", "random-indexing", NULL};
static const char *const WEIGHTING_NAMES[] = {"counts", "ppmi", NULL};

enum {
  MIN_COUNT = 5,
  DIMENSIONS = 100,
  INDEX_DIMENSIONS = 1000,
  NONZEROS = 10,
  POWERS = 4,
  PASSES = 25,
  X_MAX = 100
};

static const Option OPTIONS[] = {
    {"output", OPTION_TEXT, COMMON(output), "FILE",
     "A .h5 file, word2vec's .vec or .bin, GloVe's .txt, .npy, .tsv or .csv (default: standard output)",
     .letter = 'o'},
    {"method", OPTION_CHOICE, EMBED(settings.method), NULL, "(default svd; with --init, random-indexing)",
     .choices = METHOD_NAMES},
    {"dimensions", OPTION_INTEGER, EMBED(settings.dimensions), "N",
     "Of each vector (default 100; for random-indexing 1000)", .lowest = 1, .highest = DIMENSION_LIMIT},
    {"iterations", OPTION_INTEGER, EMBED(settings.iterations), "N",
     "glove: passes over the pairs (default 25); svd: power iterations (default 4)", .lowest = 0,
     .highest = 1e6},
    {"x-max", OPTION_NUMBER, EMBED(settings.x_max), "X",
     "glove: the count from which a pair has full weight (default 100)", .lowest = 1e-6, .highest = 1e30},
    {"nonzeros", OPTION_INTEGER, EMBED(settings.nonzeros), "N",
     "random-indexing: of each index vector, half +1 and half -1 (default 10)", .lowest = 1,
     .highest = DIMENSION_LIMIT},
    {"weighting", OPTION_CHOICE, EMBED(settings.weighting), NULL,
     "random-indexing: what a context's index vector is multiplied by (default counts)",
     .choices = WEIGHTING_NAMES},
    {"init", OPTION_INPUT, EMBED(init), "VECTORS", .help = "random-indexing: add the text to these vectors"},
    {"min-count", OPTION_LONG, TEXT(settings.min_count), "N", "Leave out rarer words (default 5)",
     .lowest = 1, .highest = 0x1p62},
    MAX_WORDS_OPTION,
    {0}};

// The options that shape the counts, with what they are when not given. Stored counts have their own.
static const char COUNTING_DEFAULTS[] =
    "{\"tokens\": \"words\", \"keep_case\": false, \"stop_words\": null, \"stem\": null, \"min_count\": null,"
    "\"max_words\": null, \"vocab\": null, \"window\": 10, \"context\": \"symmetric\", \"weight\": "
    "\"harmonic\"}";

typedef struct {
  Call *call;
  EmbedArguments *arguments;
  cJSON *notes, *earlier_notes, *defaults;
  WordVectors earlier;
  Vocabulary vocabulary;
  KeptTokens kept;
  Counts counts;
} Run;

static void run_close(Run *run) {
  cJSON_Delete(run->notes);
  cJSON_Delete(run->earlier_notes);
  cJSON_Delete(run->defaults);
  kept_tokens_free(&run->kept);
  counts_close(&run->counts);
}

static Status check_method(const EmbedArguments *arguments) {
  const EmbedSettings *settings = &arguments->settings;
  bool is_glove = settings->method == METHOD_GLOVE, is_indexing = settings->method == METHOD_RANDOM_INDEXING;
  int own_weighting = is_glove ? WEIGHTING_COUNTS : WEIGHTING_PPMI;
  const char *foreign = !is_glove && !isnan(settings->x_max) ? "--x-max"
                        : is_indexing             ? (settings->iterations >= 0 ? "--iterations" : NULL)
                        : settings->nonzeros >= 0 ? "--nonzeros"
                        : settings->weighting == !own_weighting ? "that --weighting"
                        : arguments->init                       ? "--init"
                                                                : NULL;
  if (foreign) return REFUSE("%s does not go with --method %s", foreign, METHOD_NAMES[settings->method]);
  if (is_glove && settings->iterations == 0) return REFUSE("--method glove needs --iterations of 1 or more");
  if (arguments->init && settings->weighting == WEIGHTING_PPMI)
    return REFUSE("--init does not go with --weighting ppmi, as new text changes the weights of the old");
  return NULL;
}

static void settle_number(Run *run, const char *key, int *option, double fallback) {
  if (*option < 0) *option = (int)fallback;
  json_set_number(run->call->job->report.options, key, *option);
}

static Status settle_method(Run *run) {
  EmbedArguments *arguments = run->arguments;
  EmbedSettings *settings = &arguments->settings;
  cJSON *options = run->call->job->report.options;
  if (settings->method < 0) settings->method = arguments->init ? METHOD_RANDOM_INDEXING : METHOD_SVD;
  TRY(check_method(arguments));
  if (arguments->init)
    TRY(text_read_vectors(run->call, arguments->init, text_words_encoding(run->call), &run->earlier,
                          run->earlier_notes));
  bool is_indexing = settings->method == METHOD_RANDOM_INDEXING;
  json_set(options, "method", cJSON_CreateString(METHOD_NAMES[settings->method]));
  settle_number(run, "dimensions", &settings->dimensions,
                arguments->init ? run->earlier.width
                : is_indexing   ? INDEX_DIMENSIONS
                                : DIMENSIONS);
  if (!is_indexing)
    settle_number(run, "iterations", &settings->iterations, settings->method == METHOD_SVD ? POWERS : PASSES);
  if (settings->method == METHOD_GLOVE)
    json_set_number(options, "x_max", settings->x_max = isnan(settings->x_max) ? X_MAX : settings->x_max);
  if (!is_indexing) return embed_check(settings);

  double earlier = json_number(run->earlier_notes, "nonzeros");
  settle_number(run, "nonzeros", &settings->nonzeros,
                earlier >= 1 && earlier <= DIMENSION_LIMIT ? earlier : fmin(NONZEROS, settings->dimensions));
  if (settings->weighting < 0) settings->weighting = WEIGHTING_COUNTS;
  json_set(options, "weighting", cJSON_CreateString(WEIGHTING_NAMES[settings->weighting]));
  if (arguments->init && (settings->dimensions != run->earlier.width || run->earlier.width > DIMENSION_LIMIT))
    return REFUSE("%s: its vectors have %d dimensions, and the new ones would have %d", arguments->init,
                  run->earlier.width, (int)smaller(settings->dimensions, DIMENSION_LIMIT));
  if (settings->nonzeros <= settings->dimensions) return NULL;
  return REFUSE("--nonzeros cannot exceed the %d dimensions", settings->dimensions);
}

// As a user would write the option, such as "--window 2" or "no --stem".
static const char *spelled(Arena *arena, const char *key, const cJSON *value) {
  char *name = arena_format(arena, "--%s", key);
  for (char *c = name; c && (c = strchr(c, '_'));) *c = '-';
  const char *text = !name                   ? NULL
                     : cJSON_IsString(value) ? arena_format(arena, "%s %s", name, value->valuestring)
                     : cJSON_IsNumber(value) ? arena_format(arena, "%s %.16g", name, value->valuedouble)
                     : cJSON_IsTrue(value)   ? name
                                             : arena_format(arena, "no %s", name);
  return text ? text : key;
}

// Refuses a file that was made with another value of the option.
static Status check_option(Run *run, const char *path, const cJSON *notes, const char *key) {
  Arena *arena = &run->call->memory;
  const char *theirs = spelled(arena, key, cJSON_GetObjectItem(notes, key));
  const char *ours = spelled(arena, key, cJSON_GetObjectItem(run->call->job->report.options, key));
  return strcmp(theirs, ours) ? REFUSE("%s was made with %s, and this run has %s", path, theirs, ours) : NULL;
}

static Status check_earlier(Run *run) {
  static const char *const keys[] = {"method",    "weighting", "nonzeros", "seed",    "tokens",
                                     "keep_case", "stem",      "window",   "context", "weight"};
  const char *path = run->arguments->init;
  bool is_noted = cJSON_HasObjectItem(run->earlier_notes, "method");
  if (path && !is_noted)
    job_say(run->call->job, "%s does not say how it was made; the seed and the options have to be the same",
            path);
  for (int i = 0; i < LENGTH(keys) && is_noted; i++)
    TRY(check_option(run, path, run->earlier_notes, keys[i]));
  return NULL;
}

// The stored options become the run's. One that was given has to agree with them.
static Status adopt_counting_options(Run *run, const Source *source) {
  cJSON *options = run->call->job->report.options, *stored = run->notes;
  source_scalars(source, "uns", stored);
  for (const cJSON *usual = run->defaults->child; usual; usual = usual->next) {
    const cJSON *given = cJSON_GetObjectItem(options, usual->string);
    if (given && !cJSON_Compare(given, usual, true))
      TRY(check_option(run, source->path, stored, usual->string));
    json_set(options, usual->string, cJSON_Duplicate(cJSON_GetObjectItem(stored, usual->string), false));
  }
  return NULL;
}

static Status open_counts(Run *run, int64_t memory) {
  TRY(embed_check_room(run->call->job, &run->arguments->settings, run->vocabulary.words.count));
  return counts_open(&run->counts, &run->call->job->comm, run->vocabulary.words.count, memory,
                     run->arguments->text.settings.scratch);
}

static Status open_stored_counts(Run *run, double pairs) {
  Budget budget;
  TRY(text_choose_device(run->call, pairs * embed_core_seconds(&run->arguments->settings)));
  TRY(budget_make(run->call->job, &run->arguments->text.settings, &budget));
  job_phase(run->call->job, "pairs");
  return open_counts(run, budget.memory);
}

static Status load_stored(Run *run, const Source *source) {
  Call *call = run->call;
  Slab pairs = {0};
  if (strcmp(source->kind, COOCCURRENCE_KIND) != 0)
    return REFUSE("%s: this is neither a corpus nor counts from `lode text cooccur`", source->path);
  TRY(adopt_counting_options(run, source));
  TRY(check_earlier(run));
  TRY(source_describe(source, "X/indices", &pairs));
  job_expect(call->job, (double)pairs.rows * embed_core_seconds(&run->arguments->settings));
  TRY(stored_vocabulary_read(source, &call->memory, &run->vocabulary));
  TRY(open_stored_counts(run, (double)pairs.rows));
  return stored_pairs_read(&call->job->comm, source, run->vocabulary.words.count, run->counts.room,
                           counts_add_rows, &run->counts);
}

static Status load_records(Run *run, const char *path) {
  Call *call = run->call;
  const char *listed = run->arguments->text.settings.vocabulary;
  WordList words;
  CorpusFiles file;
  if (!listed) return REFUSE("%s: GloVe's records need --vocab, to name their words", path);
  // The records do not say how they were counted.
  for (const cJSON *usual = run->defaults->child; usual; usual = usual->next)
    if (cJSON_Compare(cJSON_GetObjectItem(call->job->report.options, usual->string), usual, true))
      cJSON_DeleteItemFromObject(call->job->report.options, usual->string);
  TRY(check_earlier(run));
  TRY(corpus_files_list(&call->job->comm, &call->memory, &path, 1, false, &file));
  TRY(vocabulary_file_read(&call->job->comm, &call->memory, &text_arguments(call)->settings, &words));
  TRY(names_from_spans(&call->memory, words.words, words.count, &run->vocabulary.words));
  TRY(open_stored_counts(run, (double)file.expected_bytes / sizeof(GloveRecord)));
  return glove_records_read(path, &run->counts);
}

static Status count_corpus(Run *run) {
  // English text has about so many distinct pairs for each byte and place in the window.
  const double pairs_per_place = 0.05;
  Call *call = run->call;
  TextArguments *text = &run->arguments->text;
  PairTotals totals;
  Budget budget;
  if (text->settings.min_count < 0) text->settings.min_count = text->settings.vocabulary ? 1 : MIN_COUNT;
  json_set_number(call->job->report.options, "min_count", (double)text->settings.min_count);
  TRY(check_earlier(run));
  // The pairs are put aside as they are counted, so the two share the limit.
  int64_t limit = text->common.memory;
  if (limit > 0) text->common.memory /= 2;
  text->settings.checkpoint = &call->checkpoint;
  TRY(text_count_words(call,
                       text_pair_seconds(call) + pairs_per_place * text->window.width *
                                                     embed_core_seconds(&run->arguments->settings),
                       &run->vocabulary, &run->kept));
  TRY(budget_make(call->job, &(TextSettings){.memory = limit}, &budget));
  TRY(open_counts(run, budget.memory));
  return cooccur_count(call->job, &text->settings, text->window, &run->vocabulary, &run->kept,
                       counts_add_rows, &run->counts, &totals);
}

// As a corpus, such a table would give vectors of nonsense.
static bool is_table_of_counts(const char *path) {
  static const char *const headers[] = {"word\tcontext\tweight\n", "word,context,weight\n"};
  char line[32] = "";
  struct stat about;
  FILE *file = stat(path, &about) == 0 && S_ISREG(about.st_mode) ? fopen(path, "re") : NULL;
  bool found =
      file && fgets(line, sizeof line, file) && (!strcmp(line, headers[0]) || !strcmp(line, headers[1]));
  if (file) fclose(file);
  return found;
}

static Status load_counts(Run *run) {
  SCOPED_SOURCE Source source = {0};
  Call *call = run->call;
  const char *stored = NULL;
  for (int i = 0; i < call->operand_count; i++)
    if (is_hdf5(call->operands[i]) || has_extension(call->operands[i], ".bin")) stored = call->operands[i];
  if (is_table_of_counts(call->operands[0]))
    return REFUSE("%s: this is a table of counts; `lode text cooccur` has to store them as .h5 or .bin",
                  call->operands[0]);
  if (!stored) return count_corpus(run);
  if (call->operand_count > 1) return REFUSE("%s: stored counts have to be the only input", stored);
  TRY(text_complete_settings(call));
  if (!is_hdf5(stored)) return load_records(run, stored);
  TRY(source_open(&source, stored));
  return load_stored(run, &source);
}

static Status write_vectors(Run *run, const WordVectors *vectors) {
  static const char *const keys[] = {"method",   "dimensions", "iterations", "x_max",
                                     "nonzeros", "weighting",  "seed"};
  Job *job = run->call->job;
  cJSON_Delete(run->notes);
  if (!(run->notes = text_notes(run->call))) return FAIL("out of host memory");
  for (int i = 0; i < LENGTH(keys); i++)
    json_set(run->notes, keys[i], cJSON_Duplicate(cJSON_GetObjectItem(job->report.options, keys[i]), false));
  json_set_number(job->report.result, "words", vectors->words.count);
  json_set_number(job->report.result, "dimensions", vectors->width);
  return word_vectors_write(&job->comm, &run->call->output, vectors, run->notes);
}

static Status run_embed(Call *call) {
  __attribute__((cleanup(run_close)))
  Run run = {call, (EmbedArguments *)call->arguments, cJSON_CreateObject(), cJSON_CreateObject(),
             .defaults = cJSON_Parse(COUNTING_DEFAULTS)};
  Job *job = call->job;
  WordVectors vectors;
  if (!run.notes || !run.earlier_notes || !run.defaults) return FAIL("out of host memory");
  run.arguments->text.moves_vectors = true;
  TRY(word_vectors_check(&call->output));
  TRY(text_open_checkpoint(call, run.arguments->init));
  TRY(settle_method(&run));
  TRY(load_counts(&run));
  TRY(counts_finish(&run.counts));
  json_set_number(job->report.result, "pairs", (double)run.counts.pairs);
  job_say(job, "%lld pairs", (long long)run.counts.pairs);
  if (!run.counts.pairs && !(run.arguments->init && run.vocabulary.words.count))
    return REFUSE(
        "no two words of the vocabulary stand near each other, so there is nothing to embed; "
        "is --min-count too high?");
  TRY(embed(job, &call->memory, &run.arguments->settings, &run.vocabulary, &run.kept, &run.counts,
            &call->checkpoint, &vectors));
  text_retire_device(call);
  job_phase(job, "write");
  if (run.arguments->init) TRY(vectors_add_earlier(&job->comm, &call->memory, &run.earlier, &vectors));
  return write_vectors(&run, &vectors);
}

const Command text_embed_command = {"text embed",
                                    {"CORPUS... | COUNTS",
                                     "Turn a corpus, or stored counts, into word vectors",
                                     "lode text embed corpus.txt --dimensions 300 -o vectors.h5",
                                     {OPTIONS, WINDOW_OPTIONS, CORPUS_OPTIONS, MEMORY_OPTIONS,
                                      SCRATCH_OPTIONS, CHECKPOINT_OPTIONS, RUN_OPTIONS}},
                                    1,
                                    INT32_MAX,
                                    run_embed,
                                    sizeof(EmbedArguments)};
