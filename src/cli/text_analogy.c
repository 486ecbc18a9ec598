#include <math.h>

#include "cli/text_query.h"
#include "text/vectors/scores.h"

static const Option OPTIONS[] = {
    {"questions", OPTION_INPUT, QUERY(questions), "FILE",
     .help = "Score the vectors on lines of four words, under headings such as \": family\""},
    {0}};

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
  if (is_first(call)) TRY(query_open_space(call, true, &space));
  TRY(query_choose_device(call, &space, questions->words.count / QUESTION_WORDS));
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

static Status run(Call *call) {
  bool is_scored = query_arguments(call)->questions != NULL;
  if (call->operand_count != 1 + (is_scored ? 0 : ANALOGY_TERMS))
    return REFUSE("usage: lode text analogy VECTORS A B C, or lode text analogy VECTORS --questions FILE");
  return is_scored ? score_analogies(call) : query_list_nearest(call, ANALOGY_TERMS, "rank\tword\tcosine");
}

const Command text_analogy_command = {"text analogy",
                                      {"VECTORS [A B C]",
                                       "A is to B as C is to what? Or score the vectors on such questions",
                                       "lode text analogy vectors.h5 man king woman",
                                       {OPTIONS, TOP_OPTIONS, LOOKUP_OPTIONS, TABLE_OPTIONS, RUN_OPTIONS}},
                                      1,
                                      INT32_MAX,
                                      run,
                                      sizeof(QueryArguments)};
