#include "io/table.h"

#include <omp.h>

#include "core/names.h"
#include "io/text/numbers.h"

enum { LINES_PER_PART = 1 << 15 };

// One thread's text so far.
struct Line {
  _Alignas(64) Arena memory;
  char *bytes;
  int64_t length, capacity;
  bool is_csv, has_cells;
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

static char *write_tsv(char *to, Span text) {
  for (size_t i = 0; i < text.length; i++) {
    char c = text.bytes[i];
    bool escaped = c == '\t' || c == '\n' || c == '\r' || c == '\\';
    if (escaped) *to++ = '\\';
    *to++ = (char)(c == '\t' ? 't' : c == '\n' ? 'n' : c == '\r' ? 'r' : c);
  }
  return to;
}

static char *write_csv(char *to, Span text) {
  size_t indent = 0;
  while (indent < text.length && text.bytes[indent] == ' ') indent++;
  bool is_formula = indent < text.length && strchr("=+-@\t\r\n", text.bytes[indent]);
  bool quoted = indent > 0 || (text.length && text.bytes[text.length - 1] == ' ');
  for (size_t i = 0; i < text.length; i++) quoted |= strchr(",;\"\t\r\n", text.bytes[i]) != NULL;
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
  if (to) line->length = (line->is_csv ? write_csv : write_tsv)(to, text) - line->bytes;
}

void line_float(Line *line, float value) {
  char *to = start_cell(line, NUMBER_TEXT_BYTES);
  if (to) line->length += float_format(value, to);
}

void line_double(Line *line, double value) {
  char *to = start_cell(line, NUMBER_TEXT_BYTES);
  if (to) line->length += double_format(value, to);
}

Status table_open(Table *table, Comm *comm, const Output *output, const char *header) {
  *table = (Table){.comm = comm, .is_csv = has_extension(output->path, ".csv")};
  if (comm->rank != 0) return NULL;
  SCOPED Arena scratch = {0};
  char *text = arena_format(&scratch, "%s\n", header);
  TRY(arena_status(&scratch));
  for (char *c = text; table->is_csv && (c = strchr(c, '\t'));) *c = ',';
  TRY(writer_open(&table->writer, output));
  return writer_append(&table->writer, span_of(text));
}

typedef struct {
  Line *parts;
  int part_count;
  int64_t count;
  LineWriter *write;
  const void *context;
} Lines;

static Status format_lines(const Lines *lines, int64_t first) {
  int64_t count = smaller(lines->count - first, (int64_t)lines->part_count * LINES_PER_PART);
#pragma omp parallel for
  for (int part = 0; part < lines->part_count; part++) {
    Line *line = &lines->parts[part];
    line->length = 0;
    int64_t end = share_start(count, lines->part_count, part + 1);
    for (int64_t i = share_start(count, lines->part_count, part); i < end; i++) {
      line->has_cells = false;
      lines->write(line, first + i, lines->context);
      if (line->has_cells && line->bytes) line->bytes[line->length++] = '\n';
    }
  }
  for (int part = 0; part < lines->part_count; part++) TRY(arena_status(&lines->parts[part].memory));
  return NULL;
}

static Status append_lines(Table *table, const Lines *lines) {
  Comm *comm = table->comm;
  SCOPED Arena scratch = {0};
  int64_t mine[2] = {lines->count, lines->part_count}, (*all)[2] = NULL;
  TRY(comm_gather(comm, &scratch, mine, sizeof mine, (void **)&all));
  // Every rank prepares its first lines at once; after that they take turns.
  TRY(format_lines(lines, 0));
  for (int rank = 0; rank < comm->size; rank++)
    for (int64_t first = 0; first < all[rank][0]; first += all[rank][1] * LINES_PER_PART) {
      if (rank == comm->rank && first > 0) TRY(format_lines(lines, first));
      for (int part = 0; part < all[rank][1]; part++) {
        const Line *line = rank == comm->rank ? &lines->parts[part] : &(Line){.length = 0};
        TRY(writer_append_from(&table->writer, comm, rank, (Span){line->bytes, (size_t)line->length}));
      }
    }
  return NULL;
}

Status table_append(Table *table, int64_t count, LineWriter *write, const void *context) {
  SCOPED Arena scratch = {0};
  int part_count = omp_get_max_threads();
  Lines lines = {NEW(&scratch, Line, part_count), part_count, count, write, context};
  TRY(arena_status(&scratch));
  for (int part = 0; part < part_count; part++) lines.parts[part].is_csv = table->is_csv;
  Status status = append_lines(table, &lines);
  for (int part = 0; part < part_count; part++) arena_free(&lines.parts[part].memory);
  return status;
}

Status table_close(Table *table, Status status) {
  return writer_close(&table->writer, comm_agree(table->comm, status));
}

Status table_write(Comm *comm, const Output *output, const char *header, int64_t count, LineWriter *write,
                   const void *context) {
  Table table;
  Status status = table_open(&table, comm, output, header);
  return table_close(&table, status ? status : table_append(&table, count, write, context));
}
