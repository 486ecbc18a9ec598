#include "io/table.h"

#include <math.h>
#include <omp.h>
#include <stdio.h>

#include "io/decimals.h"

enum { LINES_PER_PART = 1 << 15, FEW_LINES = 256, MANY_LINES = 1 << 13 };

// Ratios of small counts repeat, so their texts are remembered.
enum { MEMO_BITS = 6 };
typedef struct {
  uint64_t value;  // Its bits.
  int length;
  char text[NUMBER_TEXT_BYTES];
} Memo;

// One thread's text so far.
struct Line {
  _Alignas(64) Arena memory;
  char *bytes;
  int64_t length, capacity;
  bool is_csv, has_cells;
  Memo memos[1 << MEMO_BITS];
};

// Room for a separator, `more` bytes and a newline. NULL if there is no memory.
static char *start_cell(Line *line, size_t more) {
  int64_t needed = line->length + (int64_t)more + 2;
  if (line->memory.refused_bytes) return NULL;
  if (needed > line->capacity)
    line->bytes =
        arena_resize(&line->memory, line->bytes, line->length, line->capacity = 2 * needed + 4096, 1);
  if (!line->bytes) return NULL;
  if (line->has_cells) line->bytes[line->length++] = line->is_csv ? ',' : '\t';
  line->has_cells = true;
  return line->bytes + line->length;
}

// By character: what is written for it after a backslash, or 0 if it stands for itself.
typedef char Escapes[UCHAR_MAX + 1];
static const Escapes IN_TSV = {['\t'] = 't', ['\n'] = 'n', ['\r'] = 'r', ['\\'] = '\\'};
static const Escapes IN_TSV_LIST = {['\t'] = 't', ['\n'] = 'n', ['\r'] = 'r', ['\\'] = '\\', [','] = ','};
static const Escapes IN_CSV_LIST = {['\\'] = '\\', [','] = ','};

static char *write_escaped(char *to, Span text, const Escapes escapes) {
  for (size_t i = 0; i < text.length; i++) {
    char escape = escapes[(unsigned char)text.bytes[i]];
    *to++ = text.bytes[i];
    if (!escape) continue;
    to[-1] = '\\';
    *to++ = escape;
  }
  return to;
}

static char *write_csv(char *to, Span text) {
  typedef bool Among[UCHAR_MAX + 1];
  static const Among starts_formula = {
      ['='] = 1, ['+'] = 1, ['-'] = 1, ['@'] = 1, ['\t'] = 1, ['\r'] = 1, ['\n'] = 1};
  static const Among needs_quotes = {[','] = 1, [';'] = 1, ['"'] = 1, ['\t'] = 1, ['\r'] = 1, ['\n'] = 1};
  size_t indent = 0;
  while (indent < text.length && text.bytes[indent] == ' ') indent++;
  bool is_formula = indent < text.length && starts_formula[(uint8_t)text.bytes[indent]];
  bool quoted = indent > 0 || (text.length && text.bytes[text.length - 1] == ' ');
  for (size_t i = 0; i < text.length; i++) quoted |= needs_quotes[(uint8_t)text.bytes[i]];
  if (quoted) *to++ = '"';
  if (is_formula) *to++ = '\'';
  for (size_t i = 0; i < text.length; i++) {
    if (text.bytes[i] == '"') *to++ = '"';
    *to++ = text.bytes[i];
  }
  if (quoted) *to++ = '"';
  return to;
}

void line_text(Line *line, Span text) {
  char *to = start_cell(line, 2 * text.length + 3);
  if (to) line->length = (line->is_csv ? write_csv(to, text) : write_escaped(to, text, IN_TSV)) - line->bytes;
}

void line_list(Line *line, const Names *names, const int32_t *numbers, int32_t count) {
  size_t most = 0;
  for (int32_t i = 0; i < count; i++) most += 2 * name_span(names, numbers[i]).length + 1;
  // For CSV the list is first joined beyond the room that quoting it can take.
  size_t gap = line->is_csv ? 2 * most + 3 : 0;
  char *cell = start_cell(line, gap + most);
  if (!cell) return;
  char *end = cell + gap;
  for (int32_t i = 0; i < count; i++) {
    if (i > 0) *end++ = ',';
    end = write_escaped(end, name_span(names, numbers[i]), line->is_csv ? IN_CSV_LIST : IN_TSV_LIST);
  }
  if (line->is_csv) end = write_csv(cell, (Span){cell + gap, (size_t)(end - cell) - gap});
  line->length = end - line->bytes;
}

void line_integer(Line *line, int64_t value) {
  char *to = start_cell(line, NUMBER_TEXT_BYTES);
  if (to) line->length += integer_format(value, to);
}

void line_rounded(Line *line, double value) {
  char *to = start_cell(line, NUMBER_TEXT_BYTES);
  if (!to) return;
  uint64_t bits = 0;
  memcpy(&bits, &value, sizeof bits);
  Memo *memo = &line->memos[bits * 0x9e3779b97f4a7c15 >> (64 - MEMO_BITS)];
  if (memo->value != bits || !memo->length) memo->length = rounded_format(value, memo->text);
  memo->value = bits;
  memcpy(to, memo->text, sizeof memo->text);
  line->length += memo->length;
}

void line_float(Line *line, float value) {
  char *to = start_cell(line, NUMBER_TEXT_BYTES);
  if (to) line->length += float_format(value, to);
}

void line_double(Line *line, double value) {
  char *to = start_cell(line, NUMBER_TEXT_BYTES);
  if (to) line->length += double_format(value, to);
}

static bool names_csv(const char *path) { return has_extension(path, ".csv"); }

Line *line_create(Arena *arena, const char *path) {
  Line *line = NEW(arena, Line, 1);
  if (line) line->is_csv = names_csv(path);
  return line;
}

void line_free(Line *line) {
  if (line) arena_free(&line->memory);
}

void line_end(Line *line) {
  if (line->has_cells && line->bytes) line->bytes[line->length++] = '\n';
  line->has_cells = false;
}

Status line_take(Line *line, Span *text) {
  *text = (Span){line->bytes, (size_t)line->length};
  line->length = 0;
  return arena_status(&line->memory);
}

Status table_open(Table *table, Comm *comm, const Output *output, const char *header) {
  *table = (Table){.comm = comm, .is_csv = names_csv(output->path)};
  if (comm->rank != 0) return NULL;
  SCOPED Arena scratch = {0};
  char *text = arena_format(&scratch, "%s\n", header);
  TRY(arena_status(&scratch));
  for (char *c = text; table->is_csv && (c = strchr(c, '\t'));) *c = ',';
  TRY(writer_open(&table->writer, output));
  return table->writer.continues ? NULL : writer_append(&table->writer, span_of(text));
}

typedef struct {
  Line *parts;
  int part_count;
  int64_t count;
  LineWriter *write;
  const void *context;
} Lines;

static void format_part(const Lines *lines, int64_t first, int64_t end, Line *line) {
  for (int64_t i = first; i < end; i++) {
    lines->write(line, i, lines->context);
    line_end(line);
  }
}

// On rank 0. While one thread writes its part, the others prepare their next.
static Status write_own_lines(const Writer *writer, const Lines *lines) {
  int64_t parts =
      larger(smaller(lines->part_count, lines->count / FEW_LINES), divide_up(lines->count, LINES_PER_PART));
  Status status = NULL;
  _Atomic bool has_failed = false;
#pragma omp parallel for ordered schedule(static, 1) num_threads(lines->part_count) if (parts > 1)
  for (int64_t part = 0; part < parts; part++) {
    Line *line = &lines->parts[omp_get_thread_num()];
    if (!has_failed)
      format_part(lines, share_start(lines->count, parts, part), share_start(lines->count, parts, part + 1),
                  line);
#pragma omp ordered
    if (!has_failed) {
      Span text;
      if (!(status = line_take(line, &text))) status = writer_append(writer, text);
      has_failed = status;
    }
  }
  return status;
}

static void format_lines(const Lines *lines, int64_t first) {
  int64_t count = smaller(lines->count - first, (int64_t)lines->part_count * LINES_PER_PART);
#pragma omp parallel for if (count > FEW_LINES)
  for (int part = 0; part < lines->part_count; part++)
    format_part(lines, first + share_start(count, lines->part_count, part),
                first + share_start(count, lines->part_count, part + 1), &lines->parts[part]);
}

static Status append_lines(Table *table, const Lines *lines) {
  Comm *comm = table->comm;
  SCOPED Arena scratch = {0};
  int64_t mine[2] = {lines->count, lines->part_count}, (*all)[2] = NULL;
  TRY(comm_gather(comm, &scratch, mine, sizeof mine, (void **)&all));
  // The other ranks prepare their first lines meanwhile; after that they take turns.
  if (comm->rank == 0)
    TRY(write_own_lines(&table->writer, lines));
  else
    format_lines(lines, 0);
  for (int rank = 1; rank < comm->size; rank++)
    for (int64_t first = 0; first < all[rank][0]; first += all[rank][1] * LINES_PER_PART) {
      if (rank == comm->rank && first > 0) format_lines(lines, first);
      for (int part = 0; part < all[rank][1]; part++) {
        Span text = {0};
        if (rank == comm->rank) TRY(line_take(&lines->parts[part], &text));
        TRY(writer_append_from(&table->writer, comm, rank, text));
      }
    }
  // The parts may each be too small for the writer to start the disk.
  if (comm->rank == 0 && lines->count >= MANY_LINES) start_writeback(table->writer.descriptor);
  return NULL;
}

Status table_append(Table *table, int64_t count, LineWriter *write, const void *context) {
  if (!table->parts) {
    table->parts = NEW(&table->memory, Line, omp_get_max_threads());
    TRY(arena_status(&table->memory));
    while (table->part_count < omp_get_max_threads())
      table->parts[table->part_count++].is_csv = table->is_csv;
  }
  return append_lines(table, &(Lines){table->parts, table->part_count, count, write, context});
}

Status table_close(Table *table, Status status) {
  for (int part = 0; part < table->part_count; part++) arena_free(&table->parts[part].memory);
  arena_free(&table->memory);
  return writer_close(&table->writer, comm_agree(table->comm, status));
}

Status table_write(Comm *comm, const Output *output, const char *header, int64_t count, LineWriter *write,
                   const void *context) {
  Table table;
  Status status = table_open(&table, comm, output, header);
  return table_close(&table, status ? status : table_append(&table, count, write, context));
}
