// The commands that read vectors. Their work is seconds on one device, so rank 0 does all of it.
#include <math.h>

#include "cli/text.h"
#include "text/forms.h"
#include "text/vectors/scores.h"

typedef struct {
  Arguments common;
  int top;
  int64_t max_words;
  const char *stem, *questions;
  bool keep_case;
} QueryArguments;

#define QUERY(member) offsetof(QueryArguments, member)

// gensim's default, so that scores can be compared with those published.
enum { SCORED_WORDS = 300000 };

static const Option LOOKUP_OPTIONS[] = {
    {"max-words", OPTION_LONG, QUERY(max_words), "N",
     "Use only the file's first words (default: all, but 300000 for a score)", .lowest = 1,
     .highest = 0x1p62},
    {"keep-case", OPTION_FLAG, QUERY(keep_case),
     .help = "Do not take words that differ in case for the same"},
    {"stem", OPTION_TEXT, QUERY(stem), "LANGUAGE",
     .help = "How the corpus was stemmed, if the file does not say"},
    {"encoding", OPTION_TEXT, COMMON(encoding), "NAME",
     .help = "Encoding of the questions or pairs, or without those of the vectors (default UTF-8)"},
    {"words-encoding", OPTION_TEXT, COMMON(words_encoding), "NAME",
     .help = "Encoding of the vectors (default UTF-8)"},
    {0}};

static const Option TOP_OPTIONS[] = {{"top", OPTION_INTEGER, QUERY(top), "N", "How many words to list", "10",
                                      .lowest = 1, .highest = INT32_MAX},
                                     {0}};

static const Option ANALOGY_OPTIONS[] = {
    {"questions", OPTION_INPUT, QUERY(questions), "FILE",
     .help = "Score the vectors on lines of four words, under headings such as \": family\""},
    {0}};

static const Option PAIR_OPTIONS[] = {
    {"separator", OPTION_TEXT, COMMON(separator), "C",
     .help = "A character, tab or space (default: detected)"},
    {"columns", OPTION_TEXT, COMMON(columns), "A,B,C",
     .help = "The two words' and the rating's column, by header name or by number from 1"},
    {0}};

typedef struct {
  WordVectors vectors;
  Lookup lookup;
  bool knows_forms;  // The file says how its corpus was folded.
} Space;

static const QueryArguments *query_arguments(const Call *call) {
  return (const QueryArguments *)call->arguments;
}
static bool is_first(const Call *call) { return call->job->comm.rank == 0; }

static Status adopt_forms(Call *call, const cJSON *notes, Space *space) {
  const char *rule = cJSON_GetStringValue(cJSON_GetObjectItem(notes, "tokens"));
  const char *stored = cJSON_GetStringValue(cJSON_GetObjectItem(notes, "stem")),
             *given = query_arguments(call)->stem;
  space->knows_forms = rule != NULL;
  space->lookup.forms =
      (TextSettings){.rule = rule && strcmp(rule, "words") == 0 ? TOKENS_WORDS : TOKENS_SPACES,
                     .keep_case = cJSON_IsTrue(cJSON_GetObjectItem(notes, "keep_case")),
                     .stem = given || !stored ? given : arena_format(&call->memory, "%s", stored)};
  TRY(arena_status(&call->memory));
  return space->lookup.forms.stem ? stemmer_check(space->lookup.forms.stem) : NULL;
}

static Status open_space(Call *call, bool is_scored, Space *space) {
  const QueryArguments *arguments = query_arguments(call);
  WordVectors *vectors = &space->vectors;
  cJSON *notes = cJSON_CreateObject();
  // A score has another file, which --encoding is about.
  Encoding encoding =
      is_scored || arguments->common.words_encoding ? text_words_encoding(call) : text_input_encoding(call);
  Status status = text_read_vectors(call, call->operands[0], encoding, vectors, notes);
  if (!status) status = adopt_forms(call, notes, space);
  cJSON_Delete(notes);
  TRY(status);
  int64_t most = arguments->max_words > 0 ? arguments->max_words : is_scored ? SCORED_WORDS : vectors->count;
  if (most < vectors->count && arguments->max_words < 0)
    job_say(call->job, "using the first %d of %d words, as gensim does; see --max-words", SCORED_WORDS,
            vectors->count);
  vectors->words.count = vectors->count = (int32_t)smaller(most, vectors->count);
  space->lookup.words = vectors->words;
  json_set_number(call->job->report.result, "words", vectors->count);
  json_set_number(call->job->report.result, "dimensions", vectors->width);
  return is_scored && !arguments->keep_case ? lookup_ignore_case(&space->lookup, &call->memory) : NULL;
}

static Status read_operands(Call *call, Names *typed) {
  Span *spans = NEW(&call->memory, Span, call->operand_count);
  TRY(arena_status(&call->memory));
  for (int i = 1; i < call->operand_count; i++) {
    spans[i] = span_of(call->operands[i]);
    if (spans[i].length > NAME_BYTES_LIMIT || utf8_valid_bytes(spans[i]) < spans[i].length)
      return REFUSE("word %d of the query is too long, or is not UTF-8", i);
  }
  return names_from_spans(&call->memory, spans + 1, call->operand_count - 1, typed);
}

// The words after the file. If that does not say how it was folded, one that it lacks is tried in any case.
static Status find_operands(Call *call, const Space *space, int32_t **words) {
  Names typed = {0}, forms;
  Lookup any_case = space->lookup;
  int32_t *others = NULL;
  TRY(read_operands(call, &typed));
  TRY(lookup_find(&space->lookup, &call->memory, &typed, &forms, words));
  for (int32_t i = 0; i < typed.count; i++) {
    if ((*words)[i] != UNKNOWN_WORD) continue;
    if (!others && !space->knows_forms && !query_arguments(call)->keep_case) {
      TRY(lookup_ignore_case(&any_case, &call->memory));
      TRY(lookup_find(&any_case, &call->memory, &typed, &(Names){0}, &others));
    }
    if (others && ((*words)[i] = others[i]) != UNKNOWN_WORD) continue;
    if (spans_equal(name_span(&typed, i), name_span(&forms, i)))
      return REFUSE("%s has no vector for \"%s\"", call->operands[0], name_text(&typed, i));
    return REFUSE("%s has no vector for \"%s\", which in its corpus would be \"%s\"", call->operands[0],
                  name_text(&typed, i), name_text(&forms, i));
  }
  return NULL;
}

static Status choose_device(Call *call, const Space *space, int64_t queries) {
  Job *job = call->job;
  job->options.collectives = COLLECTIVES_MPI;
  TRY(job_choose_device(job, nearest_core_seconds(&space->vectors, queries) * job->comm.size));
  job_phase(job, "search");
  return NULL;
}

typedef struct {
  const Names *words;
  Queries queries;
  int32_t top;
  Ranked *results;
} Lists;

static void write_listed(Line *line, int64_t index, const void *context) {
  const Lists *lists = context;
  Ranked result = lists->results[index];
  if (result.index == NOTHING_RANKED) return;
  if (lists->queries.terms == 1)
    line_text(line, name_span(lists->words, lists->queries.words[index / lists->top]));
  line_integer(line, index % lists->top + 1);
  line_text(line, name_span(lists->words, result.index));
  line_float(line, result.score);
}

static Status list_nearest(Call *call, int terms, const char *header) {
  Space space = {0};
  int32_t *words = NULL;
  TRY(call_check_table(call));
  if (is_first(call)) TRY(open_space(call, false, &space));
  if (is_first(call)) TRY(find_operands(call, &space, &words));
  Lists lists = {&space.vectors.words,
                 {words, words ? (call->operand_count - 1) / terms : 0, terms},
                 (int32_t)smaller(query_arguments(call)->top, space.vectors.count),
                 NULL};
  TRY(choose_device(call, &space, lists.queries.count));
  if (is_first(call))
    TRY(nearest_words(&call->job->device, &call->memory, &space.vectors, &space.lookup, lists.queries,
                      lists.top, &lists.results));
  job_phase(call->job, "write");
  return table_write(&call->job->comm, &call->output, header, lists.queries.count * lists.top, write_listed,
                     &lists);
}

static Status run_neighbors(Call *call) { return list_nearest(call, 1, "word\trank\tneighbor\tcosine"); }

enum { SEMANTIC, SYNTACTIC, OVERALL, TOTALS };

typedef struct {
  Questions questions;
  Section totals[TOTALS];
} Accuracy;

static double accuracy_of(const Section *section) {
  return section->answered ? (double)section->correct / (double)section->answered : NAN;
}

static void write_section(Line *line, int64_t index, const void *context) {
  const Accuracy *accuracy = context;
  int64_t sections = accuracy->questions.section_count;
  const Section *section =
      index < sections ? &accuracy->questions.sections[index] : &accuracy->totals[index - sections];
  line_text(line, span_of(section->name));
  line_integer(line, section->questions);
  line_integer(line, section->answered);
  line_integer(line, section->correct);
  if (section->answered)
    line_double(line, accuracy_of(section));
  else
    line_text(line, span_of(""));
}

static void add_section(Section *total, const Section *section) {
  total->questions += section->questions;
  total->answered += section->answered;
  total->correct += section->correct;
}

static Status score_analogies(Call *call) {
  const QueryArguments *arguments = query_arguments(call);
  Space space = {0};
  Accuracy accuracy = {.totals = {{.name = "semantic"}, {.name = "syntactic"}, {.name = "overall"}}};
  Questions *questions = &accuracy.questions;
  Section *totals = accuracy.totals;
  TRY(call_check_table(call));
  if (is_first(call))
    TRY(questions_read(&call->memory, arguments->questions, arguments->common.encoding, questions));
  if (is_first(call)) TRY(open_space(call, true, &space));
  TRY(choose_device(call, &space, questions->words.count / QUESTION_WORDS));
  if (is_first(call)) TRY(questions_answer(&call->job->device, &space.vectors, &space.lookup, questions));
  for (int64_t i = 0; i < questions->section_count; i++) {
    add_section(&totals[section_is_syntactic(&questions->sections[i]) ? SYNTACTIC : SEMANTIC],
                &questions->sections[i]);
    add_section(&totals[OVERALL], &questions->sections[i]);
  }
  cJSON *result = call->job->report.result;
  json_set_number(result, "questions", (double)totals[OVERALL].questions);
  json_set_number(result, "answered", (double)totals[OVERALL].answered);
  json_set_number(result, "correct", (double)totals[OVERALL].correct);
  json_set_number(result, "accuracy", accuracy_of(&totals[OVERALL]));
  json_set_number(result, "semantic_accuracy", accuracy_of(&totals[SEMANTIC]));
  json_set_number(result, "syntactic_accuracy", accuracy_of(&totals[SYNTACTIC]));
  job_phase(call->job, "write");
  return table_write(&call->job->comm, &call->output, "section\tquestions\tanswered\tcorrect\taccuracy",
                     is_first(call) ? questions->section_count + TOTALS : 0, write_section, &accuracy);
}

static Status run_analogy(Call *call) {
  bool is_scored = query_arguments(call)->questions != NULL;
  if (call->operand_count != 1 + (is_scored ? 0 : ANALOGY_TERMS))
    return REFUSE("usage: lode text analogy VECTORS A B C, or lode text analogy VECTORS --questions FILE");
  return is_scored ? score_analogies(call) : list_nearest(call, ANALOGY_TERMS, "rank\tword\tcosine");
}

static Status score_similarity(Call *call, double *spearman) {
  Space space = {0};
  TripleOptions options;
  Triples ratings;
  int64_t answered = 0;
  TRY(call_triple_options(call, VALUES_REQUIRED, TIMES_IGNORED, &options));
  options.topic = TOPIC_WORDS;
  TRY(triples_read(&(Comm){.size = 1, .local_size = 1}, &call->memory, call->operands[1], &options,
                   &ratings));
  TRY(open_space(call, true, &space));
  TRY(similarity_score(&space.vectors, &space.lookup, &ratings, &answered, spearman));
  json_set_number(call->job->report.result, "pairs", (double)ratings.pile.held.count);
  json_set_number(call->job->report.result, "answered", (double)answered);
  return NULL;
}

static Status run_similarity(Call *call) {
  double spearman = NAN;
  TRY(call_check_table(call));
  if (is_first(call)) TRY(score_similarity(call, &spearman));
  // Where there is no correlation the table has no line for it, and the report a null.
  if (isnan(spearman))
    job_say(call->job, "there is no correlation, as the answered pairs' ratings or cosines do not differ");
  else
    json_set_number(call->job->report.result, "spearman", spearman);
  TRY(call_print_result(call, &call->output));
  json_set_number(call->job->report.result, "spearman", spearman);
  return NULL;
}

const Command text_neighbors_command = {"text neighbors",
                                        {"VECTORS WORD...",
                                         "List the words nearest to each word, by cosine",
                                         "lode text neighbors vectors.h5 king --top 10",
                                         {TOP_OPTIONS, LOOKUP_OPTIONS, TABLE_OPTIONS, RUN_OPTIONS}},
                                        2,
                                        INT32_MAX,
                                        run_neighbors,
                                        sizeof(QueryArguments)};

const Command text_analogy_command = {
    "text analogy",
    {"VECTORS [A B C]",
     "A is to B as C is to what? Or score the vectors on such questions",
     "lode text analogy vectors.h5 man king woman",
     {ANALOGY_OPTIONS, TOP_OPTIONS, LOOKUP_OPTIONS, TABLE_OPTIONS, RUN_OPTIONS}},
    1,
    INT32_MAX,
    run_analogy,
    sizeof(QueryArguments)};

const Command text_similarity_command = {"text similarity",
                                         {"VECTORS PAIRS",
                                          "Correlate the cosines of word pairs with people's ratings of them",
                                          "lode text similarity vectors.h5 wordsim353.tsv",
                                          {PAIR_OPTIONS, LOOKUP_OPTIONS, TABLE_OPTIONS, RUN_OPTIONS}},
                                         2,
                                         2,
                                         run_similarity,
                                         sizeof(QueryArguments)};
