#include "cli/text_query.h"

#include "text/forms.h"

// gensim's default, so that scores can be compared with those published.
enum { SCORED_WORDS = 300000 };

const Option LOOKUP_OPTIONS[] = {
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

const Option TOP_OPTIONS[] = {{"top", OPTION_INTEGER, QUERY(top), "N", "How many words to list", "10",
                               .lowest = 1, .highest = INT32_MAX},
                              {0}};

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

Status query_open_space(Call *call, bool is_scored, Space *space) {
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

Status query_choose_device(Call *call, const Space *space, int64_t queries) {
  Job *job = call->job;
  job->options.collectives = COLLECTIVES_MPI;
  TRY(job_choose_device(job, nearest_core_seconds(&space->vectors, queries) * job->comm.size));
  TRY(job_need(job, 2 * (space->vectors.count + queries) * space->vectors.width * (int64_t)sizeof(float)));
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

Status query_list_nearest(Call *call, int terms, const char *header) {
  Space space = {0};
  int32_t *words = NULL;
  TRY(call_check_table(call));
  if (is_first(call)) TRY(query_open_space(call, false, &space));
  if (is_first(call)) TRY(find_operands(call, &space, &words));
  Lists lists = {&space.vectors.words,
                 {words, words ? (call->operand_count - 1) / terms : 0, terms},
                 (int32_t)smaller(query_arguments(call)->top, space.vectors.count),
                 NULL};
  TRY(query_choose_device(call, &space, lists.queries.count));
  if (is_first(call))
    TRY(nearest_words(&call->job->device, &call->memory, &space.vectors, &space.lookup, lists.queries,
                      lists.top, &lists.results));
  job_phase(call->job, "write");
  return table_write(&call->job->comm, &call->output, header, lists.queries.count * lists.top, write_listed,
                     &lists);
}
