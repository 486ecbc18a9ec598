#include "cli/text_embed.h"

#include <math.h>

#include "text/vectors/update.h"

#define EMBED(member) offsetof(EmbedArguments, member)

static const char *const METHOD_NAMES[] = {"svd", "glove", "random-indexing", NULL};
static const char *const WEIGHTING_NAMES[] = {"counts", "ppmi", NULL};

enum { DIMENSIONS = 100, INDEX_DIMENSIONS = 1000, NONZEROS = 10, POWERS = 4, PASSES = 25, X_MAX = 100 };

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

static void run_close(EmbedRun *run) {
  cJSON_Delete(run->defaults);
  cJSON_Delete(run->notes);
  cJSON_Delete(run->earlier_notes);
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

static void settle_number(EmbedRun *run, const char *key, int *option, double fallback) {
  if (*option < 0) *option = (int)fallback;
  json_set_number(run->call->job->report.options, key, *option);
}

static Status settle_method(EmbedRun *run) {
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

static Status write_vectors(EmbedRun *run, const WordVectors *vectors) {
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
  __attribute__((cleanup(run_close))) EmbedRun run = {
      call, (EmbedArguments *)call->arguments, cJSON_CreateObject(), .earlier_notes = cJSON_CreateObject()};
  Job *job = call->job;
  WordVectors vectors;
  if (!run.notes || !run.earlier_notes) return FAIL("out of host memory");
  run.arguments->text.moves_vectors = true;
  TRY(word_vectors_check(&call->output));
  TRY(text_open_checkpoint(call, run.arguments->init));
  TRY(settle_method(&run));
  TRY(embed_load_counts(&run));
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
