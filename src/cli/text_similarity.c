#include <math.h>

#include "cli/text_query.h"
#include "text/vectors/scores.h"

static const Option OPTIONS[] = {
    {"separator", OPTION_TEXT, COMMON(separator), "C",
     .help = "A character, tab or space (default: detected)"},
    {"columns", OPTION_TEXT, COMMON(columns), "A,B,C",
     .help = "The two words' and the rating's column, by header name or by number from 1"},
    {0}};

static Status score_similarity(Call *call, double *spearman) {
  Space space = {0};
  TripleOptions options;
  Triples ratings;
  int64_t answered = 0;
  TRY(call_triple_options(call, VALUES_REQUIRED, TIMES_IGNORED, &options));
  options.topic = TOPIC_WORDS;
  TRY(triples_read(&(Comm){.size = 1, .local_size = 1}, &call->memory, call->operands[1], &options,
                   &ratings));
  TRY(query_open_space(call, true, &space));
  TRY(similarity_score(&space.vectors, &space.lookup, &ratings, &answered, spearman));
  json_set_number(call->job->report.result, "pairs", (double)ratings.pile.held.count);
  json_set_number(call->job->report.result, "answered", (double)answered);
  return NULL;
}

static Status run(Call *call) {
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

const Command text_similarity_command = {"text similarity",
                                         {"VECTORS PAIRS",
                                          "Correlate the cosines of word pairs with people's ratings of them",
                                          "lode text similarity vectors.h5 wordsim353.tsv",
                                          {OPTIONS, LOOKUP_OPTIONS, TABLE_OPTIONS, RUN_OPTIONS}},
                                         2,
                                         2,
                                         run,
                                         sizeof(QueryArguments)};
