#include "text/word_files.h"

#include "io/hdf5/anndata_read.h"
#include "io/lines/header.h"
#include "io/lines/text.h"
#include "io/output.h"
#include "io/vectors/word_vectors.h"
#include "text/count_files.h"
#include "text/forms.h"

// The text ends in a newline, and has padding on both sides.
static Status load_text(Comm *comm, Arena *arena, const char *path, Encoding encoding, char **text,
                        int64_t *length) {
  __attribute__((cleanup(stream_close))) Stream stream = {0};
  Span loaded = {0};
  if (comm->rank == 0) TRY(input_load(&stream, path, encoding, &loaded));
  *length = (int64_t)loaded.length;
  TRY(comm_broadcast(comm, length, sizeof *length));
  char *padded = NEW(arena, char, *length + 2 * WORD_PADDING);
  TRY(arena_status(arena));
  *text = padded + WORD_PADDING;
  if (loaded.length) memcpy(*text, loaded.bytes, loaded.length);
  return comm_broadcast(comm, *text, *length);
}

Status stop_words_read(Comm *comm, Arena *arena, const TextSettings *settings, WordList *list) {
  char *text = NULL;
  int64_t length = 0;
  uint8_t *kinds = NULL;
  TRY(load_text(comm, arena, settings->stop_words, settings->words_encoding, &text, &length));
  *list = (WordList){.words = NEW(arena, Span, length / 2 + 1)};
  TRY(character_kinds(arena, settings->rule, &kinds));
  for (const uint8_t *at = (const uint8_t *)text; at < (const uint8_t *)text + length; at++)
    if (starts_token(kinds, at) && is_word(token_at(kinds, at)))
      list->words[list->count++] = (Span){(const char *)at, token_at(kinds, at).length};
  return words_fold(arena, settings, list, &(bool){false});
}

// Of TSV's escapes, only the backslash's can occur in a word.
static size_t unescape(char *word, size_t length) {
  size_t kept = 0;
  for (size_t i = 0; i < length; i += 1 + (word[i] == '\\' && word[i + 1] == '\\')) {
    if (kept < i) word[kept] = word[i];
    kept++;
  }
  return kept;
}

static void take_first_words(char *at, bool are_escaped, WordList *list) {
  while (*(at += strspn(at, " \t\r\n"))) {
    size_t bytes = strcspn(at, " \t\r\n"), line = strcspn(at, "\r\n");
    list->words[list->count++] = (Span){at, are_escaped ? unescape(at, bytes) : bytes};
    at += line;
  }
}

static Status take_column(const char *path, Span text, const Sample *sample, int column, WordList *list) {
  Record record;
  for (const char *at = sample->rows->end, *end = text.bytes + text.length, *next = NULL; at < end;
       at = next) {
    next = record_split(at, end, sample->separator, &record);
    if (next && !record.count) continue;
    if (!next || column >= record.count || !record.fields[column].text.length)
      return failure_at_line(path, line_at(text.bytes, at),
                             next ? REFUSE("the word is missing") : REFUSE("a quote is not closed"));
    Field word = record.fields[column];
    list->words[list->count++] = field_unquoted(word, (char *)word.text.bytes, word.text.length);
  }
  return NULL;
}

static bool has_counts(const Row *header) {
  return header_find(header, (Heading){" count counts frequency freq ", NULL}) != ABSENT;
}

static Status read_lines(Comm *comm, Arena *arena, const char *path, Encoding encoding, WordList *list) {
  SCOPED Arena scratch = {0};
  Sample sample;
  char *text = NULL;
  int64_t length = 0;
  TRY(load_text(comm, arena, path, encoding, &text, &length));
  list->words = NEW(arena, Span, length / 2 + 1);
  TRY(arena_status(arena));
  // Old Macs end a line with a carriage return alone.
  for (char *at = text; (at = strchr(at, '\r')); at++)
    if (at[1] != '\n') *at = '\n';
  const char *last = memrchr(text, '\n', smaller(TEXT_HEAD_BYTES, length));
  TRY(sample_open(&sample, &scratch, (Span){text, last ? (size_t)(last + 1 - text) : 0}, 0));
  sample_skip_comments(&sample);
  int column = header_find_words(&sample, has_counts);
  // In the table that lode writes, a quote is a character like any other.
  bool is_own = column == 0 && sample.separator == '\t' && *sample.rows->start != '"';
  if (column != ABSENT && !is_own)
    return take_column(path, (Span){text, (size_t)length}, &sample, column, list);
  take_first_words(is_own ? (char *)sample.rows->end : text, is_own, list);
  return NULL;
}

static Status read_stored(Arena *arena, const char *path, WordList *list) {
  SCOPED Arena scratch = {0};
  SCOPED_SOURCE Source source = {0};
  Names names;
  TRY(source_open(&source, path));
  if (*source.kind && strcmp(source.kind, VOCABULARY_KIND) != 0 &&
      strcmp(source.kind, COOCCURRENCE_KIND) != 0 && strcmp(source.kind, VECTORS_KIND) != 0)
    return REFUSE("%s: this file's kind is %s, and it has no vocabulary", path, source.kind);
  TRY(anndata_read_names(&source, &scratch, "obs", &names));
  char *bytes = NEW(arena, char, names.offsets[names.count] + WORD_PADDING);
  *list = (WordList){.count = names.count, .words = NEW(arena, Span, names.count)};
  TRY(arena_status(arena));
  names.bytes = memcpy(bytes, names.bytes, names.offsets[names.count]);
  for (int32_t i = 0; i < names.count; i++) list->words[i] = name_span(&names, i);
  return NULL;
}

Status vocabulary_file_read(Comm *comm, Arena *arena, const TextSettings *settings, WordList *list) {
  const char *path = settings->vocabulary;
  *list = (WordList){0};
  if (has_extension(path, ".csv"))
    return REFUSE("%s: CSV does not keep words exactly; give --vocab a .tsv, .txt or .h5 file", path);
  TRY(is_hdf5(path) ? read_stored(arena, path, list)
                    : read_lines(comm, arena, path, settings->words_encoding, list));
  if (!list->count) return REFUSE("%s: the vocabulary has no words", path);
  for (int64_t i = 0; i < list->count; i++)
    if (list->words[i].length > STORED_BYTES_LIMIT)
      return REFUSE("%s: word %lld is longer than %d bytes", path, (long long)i + 1, STORED_BYTES_LIMIT);
  int64_t repeated = -1;
  TRY(word_list_match(&(WordList){0}, list, NULL, &repeated));
  if (repeated >= 0)
    return REFUSE("%s: word %lld, \"%.*s\", is there twice", path, (long long)repeated + 1,
                  (int)list->words[repeated].length, list->words[repeated].bytes);
  list->counts = NEW(arena, int64_t, list->count);
  return arena_status(arena);
}
