#include <stdio.h>
#include <sys/stat.h>

#include "cli/text_embed.h"
#include "text/vectors/stored_counts.h"
#include "text/word_files.h"

enum { MIN_COUNT = 5 };

// The options that shape the counts, with what they are when not given. Stored counts have their own.
static const char COUNTING_DEFAULTS[] =
    "{\"tokens\": \"words\", \"keep_case\": false, \"stop_words\": null, \"stem\": null, \"min_count\": null,"
    "\"max_words\": null, \"vocab\": null, \"window\": 10, \"context\": \"symmetric\", \"weight\": "
    "\"harmonic\"}";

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
static Status check_option(EmbedRun *run, const char *path, const cJSON *notes, const char *key) {
  Arena *arena = &run->call->memory;
  const char *theirs = spelled(arena, key, cJSON_GetObjectItem(notes, key));
  const char *ours = spelled(arena, key, cJSON_GetObjectItem(run->call->job->report.options, key));
  return strcmp(theirs, ours) ? REFUSE("%s was made with %s, and this run has %s", path, theirs, ours) : NULL;
}

static Status check_earlier(EmbedRun *run) {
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
static Status adopt_counting_options(EmbedRun *run, const Source *source) {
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

static Status open_counts(EmbedRun *run, int64_t memory) {
  TRY(embed_check_room(run->call->job, &run->arguments->settings, run->vocabulary.words.count));
  return counts_open(&run->counts, &run->call->job->comm, run->vocabulary.words.count, memory,
                     run->arguments->text.settings.scratch);
}

static Status open_stored_counts(EmbedRun *run, double pairs) {
  Budget budget;
  TRY(text_choose_device(run->call, pairs * embed_core_seconds(&run->arguments->settings)));
  TRY(budget_make(run->call->job, &run->arguments->text.settings, &budget));
  job_phase(run->call->job, "pairs");
  return open_counts(run, budget.memory);
}

static Status load_stored(EmbedRun *run, const Source *source) {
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

static Status load_records(EmbedRun *run, const char *path) {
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

static Status count_corpus(EmbedRun *run) {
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

Status embed_load_counts(EmbedRun *run) {
  SCOPED_SOURCE Source source = {0};
  Call *call = run->call;
  const char *stored = NULL;
  if (!(run->defaults = cJSON_Parse(COUNTING_DEFAULTS))) return FAIL("out of host memory");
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
