#include "text/vocabulary.h"

#include "text/forms.h"
#include "text/ranking.h"
#include "text/word_files.h"

// A large corpus has about so many bytes for each distinct word, or more. Growing is cheap for a small one.
enum { BYTES_PER_NEW_WORD = 128, CELLS_PER_WORD = 2 };

static Status drop_stop_words(const WordList *list, const WordList *stop_words) {
  SCOPED Arena scratch = {0};
  int32_t *places = NEW(&scratch, int32_t, list->count);
  TRY(arena_status(&scratch));
  TRY(word_list_match(list, stop_words, places, &(int64_t){0}));
  for (int64_t i = 0; i < list->count; i++)
    if (places[i] >= 0) list->words[i].length = 0;
  return NULL;
}

static Status add_up(Comm *comm, const Scanned *scanned, Vocabulary *vocabulary) {
  int64_t tokens = 0;
#pragma omp parallel for reduction(+ : tokens)
  for (int64_t i = 0; i < scanned->spellings.count; i++) tokens += scanned->spellings.counts[i];
  int64_t totals[] = {tokens, scanned->too_long, scanned->invalid};
  TRY(comm_reduce_integers(comm, totals, LENGTH(totals), COMM_SUM));
  *vocabulary = (Vocabulary){.tokens = totals[0], .too_long = totals[1], .invalid = totals[2]};
  return NULL;
}

static Status count_given(Comm *comm, const WordList *spellings, const int32_t *places,
                          const WordList *given) {
  for (int64_t i = 0; i < spellings->count; i++)
    if (places[i] >= 0) given->counts[places[i]] += spellings->counts[i];
  return comm_reduce_integers(comm, given->counts, given->count, COMM_SUM);
}

static Status scan(Job *job, Arena *host, Arena *device, const CorpusFiles *files,
                   const TextSettings *settings, Scanned *scanned, KeptTokens *kept) {
  Budget budget;
  WordTable table;
  TRY(budget_make(job, settings, &budget));
  int64_t words =
      smaller(budget.table_words, files->expected_bytes / job->comm.size / BYTES_PER_NEW_WORD + 1);
  TRY(lexicon_create(device, words, CELLS_PER_WORD * words, &table));
  TRY(scan_corpus(job, host, device, files, settings, &budget, &table, scanned, kept));
  arena_release(device, table.slots);
  return NULL;
}

Status vocabulary_count(Job *job, Arena *arena, const CorpusFiles *files, const TextSettings *settings,
                        Vocabulary *vocabulary, KeptTokens *kept) {
  SCOPED Arena scratch = {0};
  SCOPED Arena on_device = {.device = &job->device};
  Comm *comm = &job->comm;
  WordList stop_words = {0}, chosen = {0};
  Scanned scanned;
  if (settings->stem) TRY(stemmer_check(settings->stem));
  if (settings->stop_words) TRY(stop_words_read(comm, &scratch, settings, &stop_words));
  if (settings->vocabulary) TRY(vocabulary_file_read(comm, &scratch, settings->vocabulary, &chosen));
  job_phase(job, "words");
  TRY(scan(job, &scratch, &on_device, files, settings, &scanned, kept));

  job_phase(job, "vocabulary");
  const WordList *spellings = &scanned.spellings;
  bool changed = false;
  TRY(add_up(comm, &scanned, vocabulary));
  TRY(words_fold(&scratch, settings, spellings, &changed));
  if (settings->stop_words) TRY(drop_stop_words(spellings, &stop_words));
  if (settings->stem) TRY(words_stem(&scratch, settings->stem, spellings, &changed));
  if (!settings->vocabulary)
    TRY(words_rank(comm, &scratch, spellings, changed, settings->min_count, &chosen));
  if (settings->max_words >= 0) chosen.count = smaller(chosen.count, settings->max_words);
  if (chosen.count > VOCABULARY_LIMIT)
    return REFUSE("the vocabulary has more than %d words; use --min-count or --max-words", VOCABULARY_LIMIT);

  if (kept || settings->vocabulary) {
    Arena *owner = kept ? &kept->memory : &scratch;
    int32_t *places = NEW(owner, int32_t, spellings->count);
    TRY(arena_status(owner));
    TRY(word_list_match(spellings, &chosen, places, &(int64_t){0}));
    if (settings->vocabulary) TRY(count_given(comm, spellings, places, &chosen));
    if (kept) kept->words = places;
  }
  vocabulary->counts = NEW(arena, int64_t, chosen.count);
  TRY(names_from_spans(arena, chosen.words, chosen.count, &vocabulary->words));
  for (int64_t i = 0; i < chosen.count; i++) vocabulary->counts[i] = chosen.counts[i];
  return NULL;
}
