#include "text/vocabulary.h"

#include "io/checkpoint/records.h"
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

typedef struct {
  Job *job;
  const TextSettings *settings;
  KeptTokens *kept;
  WordList stop_words;
  WordList own, all;  // This run's spellings; and with them those of earlier runs that fall to this rank.
  bool has_repeats;
  int64_t tokens, too_long, invalid;
  Arena own_memory, table_memory, merged_memory;
} Census;

static void census_free(Census *census) {
  arena_free(&census->own_memory);
  arena_free(&census->table_memory);
  arena_free(&census->merged_memory);
}

static void tally(Census *census, const WordList *spellings, int64_t too_long, int64_t invalid) {
  int64_t tokens = 0;
#pragma omp parallel for reduction(+ : tokens)
  for (int64_t i = 0; i < spellings->count; i++) tokens += spellings->counts[i];
  census->tokens += tokens;
  census->too_long += too_long;
  census->invalid += invalid;
}

// Turns spellings into words.
static Status reshape(Census *census, Arena *arena, const WordList *spellings) {
  const TextSettings *settings = census->settings;
  TRY(words_fold(arena, settings, spellings, &census->has_repeats));
  if (settings->stop_words) TRY(drop_stop_words(spellings, &census->stop_words));
  return settings->stem ? words_stem(arena, settings->stem, spellings, &census->has_repeats) : NULL;
}

static Status scan(Census *census, const CorpusFiles *files, const Budget *budget) {
  Job *job = census->job;
  Arena *device = &census->table_memory;
  WordTable table;
  Scanned scanned;
  int64_t words =
      smaller(budget->table_words, files->expected_bytes / job->comm.size / BYTES_PER_NEW_WORD + 1);
  TRY(lexicon_create(device, words, CELLS_PER_WORD * words, &table));
  TRY(scan_corpus(job, &census->own_memory, device, files, census->settings, budget, &table, &scanned,
                  census->kept));
  arena_release(device, table.slots);
  arena_release(device, table.places);
  job_phase(job, "vocabulary");
  census->all = census->own = scanned.spellings;
  tally(census, &census->own, scanned.too_long, scanned.invalid);
  return reshape(census, &census->own_memory, &census->own);
}

// One at a time, so that the memory does not grow with the number of runs.
static Status add_reading(Census *census, const Reading *reading) {
  SCOPED Arena scratch = {0};
  WordList more;
  TRY(kept_get_spellings(census->kept, &scratch, reading, &more));
  tally(census, &more, reading->too_long, reading->invalid);
  TRY(reshape(census, &scratch, &more));
  int64_t known = census->all.count, count = known + more.count;
  WordList both = {count, NEW(&scratch, Span, count), NEW(&scratch, int64_t, count)};
  TRY(arena_status(&scratch));
  memcpy(mempcpy(both.words, census->all.words, known * sizeof(Span)), more.words, more.count * sizeof(Span));
  memcpy(mempcpy(both.counts, census->all.counts, known * sizeof(int64_t)), more.counts,
         more.count * sizeof(int64_t));
  Arena before = census->merged_memory;
  census->merged_memory = (Arena){0};
  Status status = word_list_merge(&census->merged_memory, &both, &census->all);
  arena_free(&before);
  return status;
}

static Status find_places(Arena *arena, const WordList *list, const WordList *chosen, int32_t **places) {
  *places = NEW(arena, int32_t, list->count);
  TRY(arena_status(arena));
  return word_list_match(list, chosen, *places, &(int64_t){0});
}

static Status count_given(Comm *comm, const WordList *list, const WordList *given) {
  SCOPED Arena scratch = {0};
  int32_t *places = NULL;
  TRY(find_places(&scratch, list, given, &places));
  for (int64_t i = 0; i < list->count; i++)
    if (places[i] >= 0) given->counts[places[i]] += list->counts[i];
  return comm_reduce_integers(comm, given->counts, given->count, COMM_SUM);
}

static Status place_reading(Census *census, Reading *reading, const WordList *chosen) {
  SCOPED Arena scratch = {0};
  WordList spellings;
  int32_t *places = NULL;
  TRY(kept_get_spellings(census->kept, &scratch, reading, &spellings));
  TRY(reshape(census, &scratch, &spellings));
  TRY(find_places(&scratch, &spellings, chosen, &places));
  return kept_put_places(census->kept, reading, places);
}

// Finds the word of every spelling that a kept token stands for.
static Status place_tokens(Census *census, const WordList *chosen) {
  KeptTokens *kept = census->kept;
  Comm *comm = &census->job->comm;
  kept->own.spellings = census->own.count;
  kept->own.words = (Extent){0};
  TRY(find_places(&kept->memory, &census->own, chosen, &kept->words));
  for (int64_t i = 0; i < kept->earlier_count; i++)
    if (i % comm->size == comm->rank)
      TRY(place_reading(census, &kept->earlier[i], chosen));
    else
      kept->earlier[i] = (Reading){0};
  // Other nodes are about to read them.
  if (kept->earlier_count) TRY(shelves_sync(&kept->shelves, SHELF_WORDS));
  TRY(comm_reduce_integers(comm, (int64_t *)kept->earlier,
                           kept->earlier_count * (int64_t)(sizeof(Reading) / sizeof(int64_t)), COMM_SUM));
  return kept_tokens_share(kept, comm);
}

Status vocabulary_save(const Vocabulary *vocabulary, Store *store, Arena *arena) {
  const Names *words = &vocabulary->words;
  int64_t totals[] = {vocabulary->tokens, vocabulary->too_long, vocabulary->invalid};
  TRY(records_store_once(store, arena, "token_totals", totals, 1, sizeof totals));
  TRY(records_store_once(store, arena, "word_counts", vocabulary->counts, words->count, sizeof(int64_t)));
  TRY(records_store_once(store, arena, "word_offsets", words->offsets, words->count + 1, sizeof(int64_t)));
  return records_store_once(store, arena, "word_bytes", words->bytes, words->offsets[words->count], 1);
}

static Status recall(const Source *source, Arena *arena, Vocabulary *vocabulary) {
  int64_t totals[3], count = 0;
  TRY(record_recall(source, "token_totals", totals, sizeof totals));
  *vocabulary = (Vocabulary){.tokens = totals[0], .too_long = totals[1], .invalid = totals[2]};
  TRY(records_recall(source, arena, "word_bytes", &vocabulary->words.bytes, &count, 1));
  TRY(records_recall(source, arena, "word_offsets", &vocabulary->words.offsets, &count, sizeof(int64_t)));
  TRY(records_recall(source, arena, "word_counts", &vocabulary->counts, &count, sizeof(int64_t)));
  vocabulary->words.count = (int32_t)count;
  return NULL;
}

// `chosen` is empty, or has the words that the user gave.
static Status choose_words(Census *census, Arena *arena, WordList *chosen) {
  const TextSettings *settings = census->settings;
  Comm *comm = &census->job->comm;
  for (int64_t i = comm->rank; census->kept && i < census->kept->earlier_count; i += comm->size)
    TRY(add_reading(census, &census->kept->earlier[i]));
  TRY(chosen->counts
          ? count_given(comm, &census->all, chosen)
          : words_rank(comm, arena, &census->all, census->has_repeats, settings->min_count, chosen));
  if (settings->max_words >= 0) chosen->count = smaller(chosen->count, settings->max_words);
  if (chosen->count <= VOCABULARY_LIMIT) return NULL;
  return REFUSE("the vocabulary has more than %d words; use --min-count or --max-words", VOCABULARY_LIMIT);
}

Status vocabulary_count(Job *job, Arena *arena, const CorpusFiles *files, const TextSettings *settings,
                        Vocabulary *vocabulary, KeptTokens *kept) {
  SCOPED Arena scratch = {0};
  __attribute__((cleanup(census_free)))
  Census census = {job, settings, kept, .table_memory = {.device = &job->device}};
  Comm *comm = &job->comm;
  WordList chosen = {0};
  Budget budget;
  TRY(budget_make(job, settings, &budget));
  if (kept) {
    *kept = (KeptTokens){0};
    TRY(shelves_open(&kept->shelves, comm, settings->checkpoint, settings->scratch, budget.token_bytes,
                     budget.run_bytes));
    TRY(kept_tokens_open(kept));
    const Source *source = shelves_saved(&kept->shelves, "word_counts");
    if (source) return recall(source, arena, vocabulary);
  }
  if (settings->stem) TRY(stemmer_check(settings->stem));
  if (settings->stop_words) TRY(stop_words_read(comm, &scratch, settings, &census.stop_words));
  if (settings->vocabulary) TRY(vocabulary_file_read(comm, &scratch, settings, &chosen));
  job_phase(job, "words");
  TRY(scan(&census, files, &budget));
  TRY(choose_words(&census, &scratch, &chosen));
  if (kept) TRY(place_tokens(&census, &chosen));
  int64_t totals[] = {census.tokens, census.too_long, census.invalid};
  TRY(comm_reduce_integers(comm, totals, LENGTH(totals), COMM_SUM));
  *vocabulary = (Vocabulary){.counts = NEW(arena, int64_t, chosen.count),
                             .tokens = totals[0],
                             .too_long = totals[1],
                             .invalid = totals[2]};
  TRY(names_from_spans(arena, chosen.words, chosen.count, &vocabulary->words));
  for (int64_t i = 0; i < chosen.count; i++) vocabulary->counts[i] = chosen.counts[i];
  return NULL;
}
