#include "text/word_files.h"

#include <strings.h>

#include "io/hdf5/anndata_read.h"
#include "io/lines/fields.h"
#include "io/output.h"
#include "text/forms.h"

#define TSV_HEADER "word\tcount"

static Status read_whole(Stream *stream, const char *path) {
  int descriptor = -1;
  TRY(corpus_file_open(path, &descriptor));
  TRY(stream_open(stream, corpus_file_name(path), descriptor, NULL));
  for (int64_t wanted = 1 << 20; !stream->ended; wanted *= 2) TRY(stream_fill(stream, wanted));
  return NULL;
}

// The text ends in a newline, and has padding on both sides.
static Status load_text(Comm *comm, Arena *arena, const char *path, char **text, int64_t *length) {
  __attribute__((cleanup(stream_close))) Stream stream = {0};
  if (comm->rank == 0) TRY(read_whole(&stream, path));
  *length = stream.length;
  TRY(comm_broadcast(comm, length, sizeof *length));
  char *padded = NEW(arena, char, *length + 2 * WORD_PADDING);
  TRY(arena_status(arena));
  *text = padded + WORD_PADDING;
  if (stream.length) memcpy(*text, stream.bytes, stream.length);
  TRY(comm_broadcast(comm, *text, *length));
  if (memcmp(*text, BYTE_ORDER_MARK, BYTE_ORDER_MARK_BYTES) == 0) memset(*text, ' ', BYTE_ORDER_MARK_BYTES);
  size_t valid = utf8_valid_bytes((Span){*text, (size_t)*length});
  if ((int64_t)valid == *length) return NULL;
  return REFUSE("%s, line %lld: a list of words has to be UTF-8 text", path,
                (long long)newlines_in((Span){*text, valid}) + 1);
}

Status stop_words_read(Comm *comm, Arena *arena, const TextSettings *settings, WordList *list) {
  char *text = NULL;
  int64_t length = 0;
  uint8_t *kinds = NULL;
  TRY(load_text(comm, arena, settings->stop_words, &text, &length));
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

static Status read_lines(Comm *comm, Arena *arena, const char *path, WordList *list) {
  char *text = NULL;
  int64_t length = 0;
  TRY(load_text(comm, arena, path, &text, &length));
  list->words = NEW(arena, Span, length / 2 + 1);
  TRY(arena_status(arena));
  char *at = text + strspn(text, " \t\r\n");
  bool is_table =
      strcspn(at, "\r\n") == strlen(TSV_HEADER) && strncasecmp(at, TSV_HEADER, strlen(TSV_HEADER)) == 0;
  if (is_table) at += strlen(TSV_HEADER);
  while (*(at += strspn(at, " \t\r\n"))) {
    size_t bytes = strcspn(at, " \t\r\n"), line = strcspn(at, "\r\n");
    list->words[list->count++] = (Span){at, is_table ? unescape(at, bytes) : bytes};
    at += line;
  }
  return NULL;
}

static Status read_stored(Arena *arena, const char *path, WordList *list) {
  SCOPED Arena scratch = {0};
  SCOPED_SOURCE Source source = {0};
  Names names;
  TRY(source_open(&source, path));
  TRY(anndata_read_names(&source, &scratch, "obs", &names));
  char *bytes = NEW(arena, char, names.offsets[names.count] + WORD_PADDING);
  *list = (WordList){.count = names.count, .words = NEW(arena, Span, names.count)};
  TRY(arena_status(arena));
  names.bytes = memcpy(bytes, names.bytes, names.offsets[names.count]);
  for (int32_t i = 0; i < names.count; i++) list->words[i] = name_span(&names, i);
  return NULL;
}

Status vocabulary_file_read(Comm *comm, Arena *arena, const char *path, WordList *list) {
  *list = (WordList){0};
  if (has_extension(path, ".csv"))
    return REFUSE("%s: CSV does not keep words exactly; give --vocab a .tsv, .txt or .h5 file", path);
  TRY(is_hdf5(path) ? read_stored(arena, path, list) : read_lines(comm, arena, path, list));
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
