#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/utf8.h"
#include "io/hdf5/anndata_read.h"
#include "io/lines/fields.h"
#include "io/lines/numbers.h"
#include "io/vectors/word_vectors.h"
#include "io/vectors/word_vectors_table.h"

enum { BLOCK_BYTES = 16 << 20, WIDTH_LIMIT = 1 << 16, NO_CLAIM = -1, SHOWN_BYTES = 40 };

// Room grows with what has been read, whatever a header claims.
typedef struct {
  Stream stream;
  Arena *arena;
  WordVectors *vectors;
  int64_t claimed, line;  // The words that the header promises, and the lines before the stream's bytes.
  VectorTable table;      // Without a separator, a line is a word and numbers between blanks.
  char doubled;           // What a table writes twice in a word, or 0.
  int64_t room, byte_room;
} Reader;

static void reader_close(Reader *reader) { stream_close(&reader->stream); }

bool holds_word_vectors(const char *path, const char *kind) {
  if (*kind) return strcmp(kind, VECTORS_KIND) == 0;
  return has_extension(path, ".vec") || has_extension(path, ".bin") || has_extension(path, ".vec.gz") ||
         has_extension(path, ".bin.gz");
}

static Status reserve(Reader *reader, int64_t more) {
  WordVectors *vectors = reader->vectors;
  int64_t count = vectors->words.count, width = vectors->width;
  if (count + more >= INT32_MAX) return REFUSE("%s: it has too many words", reader->stream.path);
  if (vectors->values && count + more <= reader->room) return NULL;
  int64_t room = reader->room = larger(count + more, 2 * reader->room);
  vectors->values = arena_resize(reader->arena, vectors->values, count * width, room * width, sizeof(float));
  vectors->words.offsets =
      arena_resize(reader->arena, vectors->words.offsets, count ? count + 1 : 0, room + 1, sizeof(int64_t));
  return arena_status(reader->arena);
}

// Returns NULL, or what is wrong with the word. An ASCII byte has to follow it.
static const char *word_fault(Span word) {
  return word.length == 0                       ? "the word is missing"
         : word.length > NAME_BYTES_LIMIT       ? "the word is too long"
         : utf8_valid_bytes(word) < word.length ? "the word is not UTF-8 text"
                                                : NULL;
}

static Status add_word(Reader *reader, Span word) {
  Names *words = &reader->vectors->words;
  int64_t used = words->offsets[words->count], needed = used + (int64_t)word.length + 1;
  if (needed > reader->byte_room)
    words->bytes = arena_resize(reader->arena, words->bytes, used, reader->byte_room = 2 * needed, 1);
  TRY(arena_status(reader->arena));
  for (size_t i = 0; i < word.length; i++) {
    i += word.bytes[i] == reader->doubled && word.bytes[i + 1] == reader->doubled;
    words->bytes[used++] = word.bytes[i];
  }
  words->offsets[++words->count] = used + 1;
  return NULL;
}

static bool is_blank(char byte) { return byte == ' ' || byte == '\t' || byte == '\r'; }

static Span trimmed(Span text) {
  while (text.length && is_blank(text.bytes[text.length - 1])) text.length--;
  for (; text.length && is_blank(*text.bytes); text.length--) text.bytes++;
  return text;
}

// Takes the first line off a text, if that has a whole one.
static bool take_line(Span *text, Span *line) {
  const char *end = memchr(text->bytes, '\n', text->length);
  if (!end) return false;
  size_t length = end - text->bytes;
  *line = trimmed((Span){text->bytes, length});
  *text = (Span){end + 1, text->length - length - 1};
  return true;
}

// Takes the last field off a trimmed line.
static Span take_field(Span *line) {
  size_t start = line->length;
  while (start > 0 && !is_blank(line->bytes[start - 1])) start--;
  Span field = {line->bytes + start, line->length - start};
  *line = trimmed((Span){line->bytes, start});
  return field;
}

// Leaves the word in `line`. That may have spaces in it, as some of GloVe's published vectors do, so the
// numbers are taken from the end. Returns NULL or the fault, which follows `culprit` unless that is empty.
static inline const char *parse_line(Span *line, int width, float *values, Span *culprit) {
  double number = 0;
  for (int k = width - 1; k >= 0; k--) {
    Span field = take_field(line);
    if (!line->length) return "there are fewer numbers than the vectors have dimensions";
    const char *fault = coordinate_parse(field, false, &values[k]);
    if (!fault) continue;
    *culprit = field;
    return fault;
  }
  Span rest = *line, last = take_field(&rest);
  if (rest.length && !number_parse(last, false, &number))
    return "there are more numbers than the vectors have dimensions";
  return word_fault(*line);
}

static const char *parse_any_line(const Reader *reader, Span *line, float *values, Span *culprit) {
  if (!reader->table.separator) return parse_line(line, reader->vectors->width, values, culprit);
  const char *fault = vector_table_parse(&reader->table, line, values, culprit);
  return fault ? fault : word_fault(*line);
}

static Status refuse_line(const Reader *reader, Span line, int64_t number, float *values) {
  Span culprit = {"", 0};
  if (utf8_valid_bytes(line) < line.length)
    return refuse_encoding(reader->stream.path, number, reader->stream.option);
  const char *fault = parse_any_line(reader, &line, values, &culprit);
  if (!culprit.length) return REFUSE("%s, line %lld: %s", reader->stream.path, (long long)number, fault);
  return REFUSE("%s, line %lld: \"%.*s\" %s", reader->stream.path, (long long)number,
                (int)smaller((int64_t)culprit.length, SHOWN_BYTES), culprit.bytes, fault);
}

// Reads the text's whole lines, and takes them off it.
static Status read_lines(Reader *reader, Span *text) {
  SCOPED Arena scratch = {0};
  const int64_t width = reader->vectors->width, most = newlines_in(*text);
  Span *lines = NEW(&scratch, Span, most), *words = NEW(&scratch, Span, most);
  int64_t *numbers = NEW(&scratch, int64_t, most), count = 0;
  TRY(arena_status(&scratch));
  // A line that is too short to hold a vector ends the block, so that short lines reserve little.
  for (Span line; (count == 0 || (int64_t)lines[count - 1].length > width) && take_line(text, &line);) {
    numbers[count] = ++reader->line;
    lines[count] = line;
    count += line.length > 0 && !(reader->table.separator && strspn(line.bytes, " \t,;|") >= line.length);
  }
  TRY(reserve(reader, count));
  float *values = reader->vectors->values + reader->vectors->words.count * width;
  int64_t bad = count;
#pragma omp parallel for reduction(min : bad)
  for (int64_t i = 0; i < count; i++) {
    words[i] = lines[i];
    if (parse_any_line(reader, &words[i], values + i * width, &(Span){0})) bad = smaller(bad, i);
  }
  if (bad < count) return refuse_line(reader, lines[bad], numbers[bad], values);
  for (int64_t i = 0; i < count; i++) TRY(add_word(reader, words[i]));
  return NULL;
}

// The same for word2vec's binary records: a word, a space, the floats, and perhaps a newline.
static Status read_records(Reader *reader, Span *text) {
  WordVectors *vectors = reader->vectors;
  const size_t bytes = vectors->width * sizeof(float);
  for (;;) {
    for (; text->length && *text->bytes == '\n'; text->length--) text->bytes++;
    const char *space = memchr(text->bytes, ' ', text->length);
    Span word = {text->bytes, space ? (size_t)(space - text->bytes) : text->length};
    if (word.length + 1 + bytes > text->length) return NULL;
    TRY(reserve(reader, 1));
    float *values = memcpy(vectors->values + (int64_t)vectors->words.count * vectors->width,
                           word.bytes + word.length + 1, bytes);
    const char *fault = word_fault(word);
    for (int k = 0; k < vectors->width; k++)
      if (!fault && !isfinite(values[k])) fault = "a number is not finite";
    if (fault) return REFUSE("%s, word %d: %s", reader->stream.path, vectors->words.count + 1, fault);
    TRY(add_word(reader, word));
    *text = (Span){word.bytes + word.length + 1 + bytes, text->length - word.length - 1 - bytes};
  }
}

static bool is_whole(Span field) {
  return field.length > 0 && field.length < 19 && strspn(field.bytes, "0123456789") >= field.length;
}

static bool is_own_header(Span line) {
  char name[32] = "word";
  for (int k = 1; line.length >= strlen(name) && memcmp(line.bytes, name, strlen(name)) == 0; k++) {
    line = (Span){line.bytes + strlen(name), line.length - strlen(name)};
    if (!line.length) return k > 1;
    snprintf(name, sizeof name, "\tdimension_%d", k);
  }
  return false;
}

// Finds the width, and takes any header off the text.
static Status read_header(Reader *reader, Span *text) {
  const char *path = reader->stream.path;
  *text = without_byte_order_mark(*text);
  Span rest = *text, line = {"", 0}, fields[2] = {0};
  int64_t lines = 0, width = -1;
  while (!line.length && take_line(&rest, &line)) lines++;
  if (!line.length) return REFUSE("%s: there are no vectors in it", path);
  if (utf8_valid_bytes(line) < line.length) return refuse_encoding(path, lines, reader->stream.option);
  TRY(check_line_ends(path, line));
  const Span first = line;
  for (; line.length; width++) {
    fields[1] = fields[0];
    fields[0] = take_field(&line);
  }
  if (width == 1 && is_whole(fields[0]) && is_whole(fields[1])) {
    reader->claimed = strtoll(fields[0].bytes, NULL, 10);
    width = strtoll(fields[1].bytes, NULL, 10);
  }
  // Of the escapes in the table that lode writes, only the backslash's can occur in a word.
  if (is_own_header(first)) reader->doubled = '\\';
  if (reader->claimed == NO_CLAIM && !reader->doubled)
    TRY(vector_table_find(&reader->stream.memory, path, *text, &reader->table));
  if (reader->table.separator) {
    width = reader->table.width;
    rest = (Span){text->bytes + reader->table.data_offset, text->length - reader->table.data_offset};
    lines = line_at(text->bytes, rest.bytes) - 1;
    reader->doubled = '"';
  }
  if (width < 1 || width > WIDTH_LIMIT)
    return REFUSE("%s, line %lld: vectors have 1 to %d dimensions, separated by spaces, and these have %lld",
                  path, (long long)lines, WIDTH_LIMIT, (long long)width);
  reader->vectors->width = (int)width;
  if (reader->claimed == NO_CLAIM && !reader->doubled) return NULL;
  reader->line = lines;
  *text = rest;
  return NULL;
}

// The two formats have the same header. What follows is binary if it is no line of numbers, and either the
// name says so or it is no text.
static Status find_binary(Reader *reader, Span text, bool *is_binary) {
  Span line = {"", 0};
  *is_binary = false;
  if (reader->claimed == NO_CLAIM || reader->stream.converter) return NULL;
  while (!line.length && take_line(&text, &line)) continue;
  TRY(reserve(reader, 1));
  Span numbers = line;
  for (; numbers.length && !is_blank(*numbers.bytes); numbers.length--) numbers.bytes++;
  *is_binary = parse_line(&line, reader->vectors->width, reader->vectors->values, &(Span){0}) &&
               (has_extension(reader->stream.path, ".bin") || has_extension(reader->stream.path, ".bin.gz") ||
                utf8_valid_bytes(numbers) < numbers.length);
  return NULL;
}

static Status read_stream(Arena *arena, const char *path, Encoding encoding, WordVectors *vectors) {
  __attribute__((cleanup(reader_close)))
  Reader reader = {.arena = arena, .vectors = vectors, .claimed = NO_CLAIM};
  Stream *stream = &reader.stream;
  bool is_binary = false;
  if (has_extension(path, ".csv"))
    return REFUSE("%s: CSV does not keep words exactly; give vectors as .tsv, .vec or .h5", path);
  TRY(input_stream(stream, path, encoding));
  path = stream->path;
  TRY(stream_fill(stream, BLOCK_BYTES));
  Span text = {stream->bytes, (size_t)stream->length};
  TRY(read_header(&reader, &text));
  TRY(find_binary(&reader, text, &is_binary));
  for (bool moved = true; moved;) {
    TRY((is_binary ? read_records : read_lines)(&reader, &text));
    moved = text.bytes > stream->bytes;
    stream_drop(stream, text.bytes - stream->bytes);
    TRY(stream_fill(stream, BLOCK_BYTES));
    text = (Span){stream->bytes, (size_t)stream->length};
  }
  if (text.length)
    return REFUSE("%s, word %d: %s", path, vectors->words.count + 1,
                  stream->ended ? "the file is cut off" : "it has no end");
  if (reader.claimed == NO_CLAIM || reader.claimed == vectors->words.count) return NULL;
  return REFUSE("%s: its first line promises %lld words, and it has %d", path, (long long)reader.claimed,
                vectors->words.count);
}

static Status drop_repeats(WordVectors *vectors, int64_t *repeats) {
  SCOPED Arena scratch = {0};
  Names *words = &vectors->words;
  int32_t *classes = NULL, kept = 0;
  bool *seen = NEW(&scratch, bool, words->count);
  TRY(names_match(&scratch, words, words, &classes));
  for (int64_t i = 0, width = vectors->width; i < words->count; i++) {
    if (seen[classes[i]]) continue;
    seen[classes[i]] = true;
    if (kept++ == i) continue;
    Span word = name_span(words, i);
    memmove(words->bytes + words->offsets[kept - 1], word.bytes, word.length + 1);
    words->offsets[kept] = words->offsets[kept - 1] + (int64_t)word.length + 1;
    memcpy(vectors->values + (kept - 1) * width, vectors->values + i * width, width * sizeof(float));
  }
  *repeats = words->count - kept;
  words->count = kept;
  return NULL;
}

static Status read_stored(Arena *arena, const char *path, WordVectors *vectors, cJSON *notes) {
  SCOPED_SOURCE Source source = {0};
  Slab slab = {0};
  TRY(source_open(&source, path));
  if (*source.kind && strcmp(source.kind, VECTORS_KIND) != 0)
    return REFUSE("%s: this file's kind is %s, not vectors; `lode text embed` makes those", path,
                  source.kind);
  TRY(source_describe(&source, VECTORS_ARRAY, &slab));
  TRY(anndata_read_names(&source, arena, "obs", &vectors->words));
  if (slab.width < 1 || slab.width > WIDTH_LIMIT)
    return source_damaged(&source, VECTORS_ARRAY, "does not have the shape of vectors");
  const int64_t words = vectors->words.count;
  Slab counts = {STORED_INT64, words, .count = words};
  slab = (Slab){STORED_FLOAT, words, slab.width, .count = words};
  TRY(source_read(&source, arena, VECTORS_ARRAY, &slab));
  if (source_has(&source, "obs/count")) TRY(source_read(&source, arena, "obs/count", &counts));
  *vectors = (WordVectors){vectors->words, counts.values, (int)slab.width, .values = slab.values};
  for (int64_t word = 0; word < words; word++) {
    const char *fault = word_fault(name_span(&vectors->words, word));
    if (counts.values && vectors->counts[word] < 0) fault = "its count is negative";
    if (fault) return REFUSE("%s, word %lld: %s", path, (long long)word + 1, fault);
  }
  int64_t bad = words;
#pragma omp parallel for reduction(min : bad)
  for (int64_t word = 0; word < words; word++)
    for (int k = 0; k < vectors->width; k++)
      if (!isfinite(vectors->values[word * vectors->width + k])) bad = smaller(bad, word);
  if (bad < words) return REFUSE("%s, word %lld: a number is not finite", path, (long long)bad + 1);
  source_scalars(&source, "uns", notes);
  return NULL;
}

Status word_vectors_read(Arena *arena, const char *path, Encoding encoding, WordVectors *vectors,
                         int64_t *repeats, cJSON *notes) {
  *vectors = (WordVectors){0};
  *repeats = 0;
  bool is_stored = is_hdf5(path);
  TRY(is_stored ? read_stored(arena, path, vectors, notes) : read_stream(arena, path, encoding, vectors));
  if (!vectors->words.count) return REFUSE("%s: there are no vectors in it", input_name(path));
  if (!is_stored) TRY(drop_repeats(vectors, repeats));
  vectors->count = vectors->words.count;
  return NULL;
}
