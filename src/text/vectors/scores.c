#include "text/vectors/scores.h"

#include <stdlib.h>

#include "io/lines/fields.h"
#include "io/lines/plain.h"

#define BLANKS " \t\r"

// Returns how many fields the line has, and keeps the first QUESTION_WORDS.
static int64_t split(const char *line, Span *fields) {
  int64_t count = 0;
  for (size_t length = 0; (length = strcspn(line += strspn(line, BLANKS), BLANKS)); line += length, count++)
    if (count < QUESTION_WORDS) fields[count] = (Span){line, length};
  return count;
}

static Status open_section(Arena *arena, Questions *questions, const char *name) {
  size_t length = strlen(name += strspn(name, BLANKS));
  while (length && strchr(BLANKS, name[length - 1])) length--;
  questions->sections[questions->section_count++].name = arena_format(arena, "%.*s", (int)length, name);
  return arena_status(arena);
}

static Status parse_questions(Arena *arena, const Stream *stream, Span all, Questions *questions) {
  SCOPED Arena scratch = {0};
  char *at = (char *)all.bytes, *end = at + all.length;
  int64_t lines = newlines_in(all), count = 0;
  Span *words = NEW(&scratch, Span, lines * QUESTION_WORDS);
  *questions = (Questions){.sections = NEW(arena, Section, lines)};
  TRY(status_first(arena_status(&scratch), arena_status(arena)));
  for (long long line = 1; at < end; line++) {
    char *text = at, *newline = memchr(at, '\n', end - at);
    size_t length = newline - text;
    *newline = '\0';
    at = newline + 1;
    text += strspn(text, BLANKS);
    int64_t fields = split(text, words + count);
    bool is_heading = *text == ':' && (fields != QUESTION_WORDS || words[count].length == 1);
    if (is_heading) TRY(open_section(arena, questions, text + 1));
    if (is_heading || fields == 0 || (*text == '#' && (fields != QUESTION_WORDS || words[count].length == 1)))
      continue;
    if (fields != QUESTION_WORDS)
      return REFUSE("%s, line %lld: a question is four words with spaces between them, and this has %lld",
                    stream->path, line, (long long)fields);
    if (length > NAME_BYTES_LIMIT) return REFUSE("%s, line %lld: the words are too long", stream->path, line);
    if (!questions->section_count) TRY(open_section(arena, questions, "unnamed"));
    questions->sections[questions->section_count - 1].questions++;
    count += QUESTION_WORDS;
  }
  if (!count) return REFUSE("%s: there are no questions in it", stream->path);
  return names_from_spans(arena, words, count, &questions->words);
}

Status questions_read(Arena *arena, const char *path, const char *encoding, Questions *questions) {
  __attribute__((cleanup(stream_close))) Stream stream = {0};
  Span text;
  TRY(input_load(&stream, path, (Encoding){encoding, ENCODING_OPTION}, &text));
  TRY(check_line_ends(stream.path, text));
  return parse_questions(arena, &stream, text, questions);
}

Status questions_answer(Device *device, const WordVectors *vectors, const Lookup *lookup,
                        Questions *questions) {
  SCOPED Arena scratch = {0};
  int32_t *words = NULL, *given = NEW(&scratch, int32_t, questions->words.count);
  int32_t *expected = NEW(&scratch, int32_t, questions->words.count / QUESTION_WORDS);
  TRY(lookup_find(lookup, &scratch, &questions->words, &(Names){0}, &words));
  Section *end = questions->sections + questions->section_count;
  int64_t count = 0;
  for (Section *section = questions->sections; section < end; section++)
    for (int64_t i = 0; i < section->questions; i++, words += QUESTION_WORDS) {
      if (smaller(smaller(words[0], words[1]), smaller(words[2], words[3])) == UNKNOWN_WORD) continue;
      memcpy(given + count * ANALOGY_TERMS, words, ANALOGY_TERMS * sizeof *words);
      expected[count++] = words[ANALOGY_TERMS];
      section->answered++;
    }
  Ranked *best = NULL;
  TRY(nearest_words(device, &scratch, vectors, lookup, (Queries){given, count, ANALOGY_TERMS}, 1, &best));
  for (Section *section = questions->sections; section < end; section++)
    for (int64_t i = 0; i < section->answered; i++, best++, expected++)
      section->correct += best->index != NOTHING_RANKED && lookup_first(lookup, best->index) == *expected;
  return NULL;
}

bool section_is_syntactic(const Section *section) {
  return strncmp(section->name, "gram", strlen("gram")) == 0;
}

// A pair's rating and cosine, which become their ranks.
typedef struct {
  double of[2];
} Scores;

static int compare_scores(const void *first, const void *second, void *side) {
  double a = ((const Scores *)first)->of[*(int *)side], b = ((const Scores *)second)->of[*(int *)side];
  return (a > b) - (a < b);
}

// Ties get the mean of their ranks, and the ranks' mean is 0.
static void rank_side(Scores *scores, int64_t count, int side) {
  qsort_r(scores, count, sizeof *scores, compare_scores, &side);
  for (int64_t first = 0, end = 0; first < count;) {
    while (end < count && scores[end].of[side] == scores[first].of[side]) end++;
    for (double rank = (double)(first + end - count) / 2; first < end; first++) scores[first].of[side] = rank;
  }
}

Status similarity_score(const WordVectors *vectors, const Lookup *lookup, const Triples *ratings,
                        int64_t *answered, double *spearman) {
  SCOPED Arena scratch = {0};
  const Entries *pairs = &ratings->pile.held;
  int32_t *firsts = NULL, *seconds = NULL;
  Scores *scores = NEW(&scratch, Scores, pairs->count);
  TRY(lookup_find(lookup, &scratch, &ratings->row_names, &(Names){0}, &firsts));
  TRY(lookup_find(lookup, &scratch, &ratings->column_names, &(Names){0}, &seconds));
  *answered = 0;
  for (int64_t i = 0; i < pairs->count; i++) {
    int32_t first = firsts[pairs->rows[i]], second = seconds[pairs->columns[i]];
    if (first != UNKNOWN_WORD && second != UNKNOWN_WORD)
      scores[(*answered)++] = (Scores){{pairs->values[i], cosine_of(vectors, first, second)}};
  }
  rank_side(scores, *answered, 0);
  rank_side(scores, *answered, 1);
  double product = 0, squares[2] = {0, 0};
  for (const Scores *pair = scores; pair < scores + *answered; pair++) {
    product += pair->of[0] * pair->of[1];
    for (int side = 0; side < 2; side++) squares[side] += pair->of[side] * pair->of[side];
  }
  *spearman = squares[0] * squares[1] > 0 ? product / sqrt(squares[0] * squares[1]) : NAN;
  return NULL;
}
