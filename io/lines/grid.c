#include "io/lines/grid.h"

#include <stdio.h>
#include <unistd.h>

#include "io/depot/scratch.h"
#include "io/lines/fields.h"
#include "io/lines/numbers.h"
#include "io/lines/plain.h"

enum {
  PIECE_BYTES = 2 << 20,
  LINE_BYTES_LIMIT = 256 << 20,
  QUOTED_BYTES = 40,
  NAMES_BYTES_LIMIT = 16 << 10,
  NOTE_LINES = 20
};

typedef struct {
  Array *array;
  int separator;  // As asked for, until the first row settles it.
  bool has_row_names;
  Span above;    // The last line that was no row, while its piece lasts.
  int64_t line;  // The number of the piece's first.
  int64_t first_row;
  int spool;
} Grid;

static Span trimmed(Span text, const char *padding) {
  while (text.length && text.bytes[0] && strchr(padding, text.bytes[0]))
    text = (Span){text.bytes + 1, text.length - 1};
  while (text.length && text.bytes[text.length - 1] && strchr(padding, text.bytes[text.length - 1]))
    text.length--;
  return text;
}

static bool contains(Span text, char c) { return memchr(text.bytes, c, text.length) != NULL; }

static bool starts_missing(Span line) {
  return is_missing_number((Span){line.bytes, strcspn(line.bytes, " \t\r\n,;|\"")});
}

// Empty for a comment, and for a spreadsheet's empty row.
static Span next_line(Span *text) {
  const char *newline = memchr(text->bytes, '\n', text->length);
  Span line = {text->bytes, (size_t)(newline - text->bytes)}, content = trimmed(line, " \t\r,;|\"");
  *text = (Span){newline + 1, text->length - line.length - 1};
  if (!content.length || (*content.bytes == '#' && !starts_missing(content)) || *content.bytes == '%')
    return (Span){line.bytes, 0};
  while (strchr(" \t\r,;|", line.bytes[line.length - 1]) && line.bytes[line.length - 1]) line.length--;
  return line;
}

// Takes the first cell off the line, whose bytes become NULL after the last.
static Span next_cell(Span *line, int separator) {
  *line = trimmed(*line, separator == '\t' ? " " : " \t");
  size_t length = 0;
  for (bool quoted = false; length < line->length; length++) {
    char c = line->bytes[length];
    quoted ^= c == '"';
    if (!quoted && (separator == ' ' ? c == ' ' || c == '\t'
                                     : c == (separator == SEPARATOR_DOUBLE_COLON ? ':' : separator)))
      break;
  }
  Span cell = trimmed((Span){line->bytes, length}, " \t\"");
  length += separator_bytes(separator);
  *line = length <= line->length ? (Span){line->bytes + length, line->length - length} : (Span){0};
  return cell;
}

static bool is_imaginary(Span cell) {
  return cell.length > 1 && (cell.bytes[cell.length - 1] == 'j' || cell.bytes[cell.length - 1] == 'i');
}

// A real number, or a complex one such as 1-2j or (1+2i).
static const char *parse_cell(Span cell, int separator, int parts, double *value) {
  bool comma_is_certain = separator == ';';
  if (parts == 1) return number_parse(cell, comma_is_certain, value);
  if (cell.length > 2 && cell.bytes[0] == '(' && cell.bytes[cell.length - 1] == ')')
    cell = (Span){cell.bytes + 1, cell.length - 2};
  value[0] = value[1] = 0;
  if (!is_imaginary(cell)) return number_parse(cell, comma_is_certain, value);
  size_t sign = cell.length - 2;
  while (sign > 0 && (!strchr("+-", cell.bytes[sign]) || strchr("eE+", cell.bytes[sign - 1]))) sign--;
  const char *cause = sign ? number_parse((Span){cell.bytes, sign}, comma_is_certain, value) : NULL;
  // Older NumPy writes 1+-2j.
  sign += cell.bytes[sign] == '+';
  return cause ? cause
               : number_parse((Span){cell.bytes + sign, cell.length - sign - 1}, comma_is_certain, value + 1);
}

static int separator_of(Span line) {
  // A comma beside any of the others is a decimal comma.
  for (const char *candidate = ";\t|,"; *candidate; candidate++)
    if (contains(line, *candidate))
      return *candidate == '\t' && memmem(line.bytes, line.length, ",\t", 2) ? ',' : *candidate;
  return ' ';
}

static bool looks_numeric(Span cell) {
  cell = trimmed(cell, "(+-." MINUS_SIGN);
  return cell.length && ((*cell.bytes >= '0' && *cell.bytes <= '9') || is_missing_number(cell));
}

static int64_t cells_in(Span line, int separator) {
  int64_t count = 0;
  for (; line.bytes && line.length; count++) next_cell(&line, separator);
  return count;
}

// As next_line, where a quoted name may have newlines in it.
static Span next_record(Span *text, int separator) {
  Span line = next_line(text), whole = line;
  for (Span rest = *text; contains(line, '"');) {
    if (!quotes_scan(whole, separator ? separator : separator_of(whole), false, NULL)) {
      *text = rest;
      return whole;
    }
    if (!rest.length || whole.length > NAMES_BYTES_LIMIT) break;
    Span more = next_line(&rest);
    whole.length = more.bytes + more.length - whole.bytes;
  }
  return line;
}

// A note such as "Sample rate,8000" or "2024 run" has not the width of the first line that starts with a
// number. That line's separator must differ from `other_than`.
static bool is_note(const Grid *grid, int64_t cells, int other_than, Span rest) {
  for (int i = 0; i < NOTE_LINES && rest.length; i++) {
    Span line = next_line(&rest), left = line;
    int separator = grid->separator ? grid->separator : separator_of(line);
    if (line.length && looks_numeric(next_cell(&left, separator)))
      return cells_in(line, separator) != cells && separator != other_than;
  }
  return false;
}

// Under one name, 1,5 may be one number.
static bool may_be_decimals(const Grid *grid, Span line, int64_t cells) {
  return !grid->separator && cells == 2 && grid->above.length && separator_of(grid->above) == ' ' &&
         cells_in(grid->above, ' ') == 1 && contains(line, ',') &&
         strspn(line.bytes, "-0123456789,") >= line.length && line.bytes[strcspn(line.bytes, ",") + 1] != '-';
}

// Finds whether the line is the first row, and if so takes the layout from it.
static Status examine(Grid *grid, Span line, Span rest, bool *is_row) {
  int separator = grid->separator ? grid->separator : separator_of(line);
  int64_t cells = 0, numeric = 0, counting = 0, parts = 1;
  bool starts_empty = false, starts_numeric = false;
  for (Span left = line; left.bytes; cells++) {
    Span cell = next_cell(&left, separator);
    double value = -1;
    if (cells == 0) starts_empty = !cell.length;
    if (cells == 0) starts_numeric = looks_numeric(cell);
    numeric += looks_numeric(cell);
    counting +=
        !number_parse(cell, true, &value) && !contains(cell, '.') && value == (double)(cells - starts_empty);
    if (looks_numeric(cell) && is_imaginary(trimmed(cell, ")"))) parts = 2;
  }
  // A data frame leaves the corner above its row names empty.
  if (starts_empty && !grid->has_row_names && (numeric == 0 || counting == cells - 1)) {
    grid->has_row_names = true;
    return NULL;
  }
  if (!starts_numeric && 2 * numeric <= cells - (separator != ' ')) return NULL;
  if (!starts_numeric && separator == ' ' && numeric < cells - 1) return NULL;
  if (numeric < cells && !grid->has_row_names && (!starts_numeric || separator == ' ') &&
      is_note(grid, cells, starts_numeric ? ' ' : 0, rest))
    return NULL;
  if (may_be_decimals(grid, line, cells))
    return failure_at_line(
        grid->array->path, grid->line,
        REFUSE("the comma may be a decimal point; give --separator ';' if it is, or --separator ,"));
  // R leaves its row numbers out of the header.
  grid->has_row_names |= line.bytes && line.length > 3 && memcmp(line.bytes, "\"1\"", 3) == 0 &&
                         line.bytes[4] != '"' && cells_in(grid->above, separator) == cells - 1;
  if (counting == cells && cells > 2 && contains(rest, '.'))
    return REFUSE(
        "%s, line %lld: 0, 1, 2… may be a header or data; start a header with #, and write data as 0.0",
        grid->array->path, (long long)grid->line);
  *is_row = true;
  grid->first_row = grid->line;
  grid->separator = separator;
  grid->array->columns = cells - grid->has_row_names;
  grid->array->dimensions = grid->array->columns == 1 ? 1 : 2;
  grid->array->element = (Element){'f', sizeof(double), (int)parts, false};
  return NULL;
}

static Status parse_row(const Grid *grid, Span line, int64_t number, double *values) {
  const Array *array = grid->array;
  int64_t cells = 0;
  if (grid->has_row_names) next_cell(&line, grid->separator);
  for (; line.bytes; cells++) {
    Span cell = next_cell(&line, grid->separator);
    const char *cause = cells < array->columns ? parse_cell(cell, grid->separator, array->element.parts,
                                                            values + cells * array->element.parts)
                                               : NULL;
    if (cause)
      return REFUSE("%s, line %lld, column %lld: \"%.*s\" %s%s", array->path, (long long)number,
                    (long long)cells + 1 + grid->has_row_names,
                    (int)smaller(QUOTED_BYTES, (int64_t)cell.length), cell.bytes, cause,
                    number == grid->first_row ? "; if the line is a title, start it with #" : "");
  }
  if (cells == array->columns) return NULL;
  return REFUSE("%s, line %lld: it has %lld numbers, and the first row has %lld", array->path,
                (long long)number, (long long)cells, (long long)array->columns);
}

static Status spool_rows(Grid *grid, Span text) {
  SCOPED Arena scratch = {0};
  Array *array = grid->array;
  int64_t lines = newlines_in(text), count = 0, width = array->columns * array->element.parts;
  Span *rows = NEW(&scratch, Span, lines);
  int64_t *numbers = NEW(&scratch, int64_t, lines);
  TRY(arena_status(&scratch));
  // A line too short to be a row is the last, as it will be refused: no memory is spent on those after it.
  for (bool plausible = true; text.length && plausible; grid->line++) {
    numbers[count] = grid->line;
    rows[count] = grid->has_row_names ? next_record(&text, grid->separator) : next_line(&text);
    if (grid->has_row_names) grid->line += newlines_in(rows[count]);
    if (rows[count].length) plausible = (int64_t)rows[count++].length >= array->columns;
  }
  double *values = NEW(&scratch, double, count *width);
  TRY(arena_status(&scratch));
  int64_t failed = count;
#pragma omp parallel for reduction(min : failed)
  for (int64_t i = 0; i < count; i++) {
    Status status = i < failed ? parse_row(grid, rows[i], numbers[i], values + i * width) : NULL;
    if (status) failed = i;
    status_free(status);
  }
  if (failed < count) return parse_row(grid, rows[failed], numbers[failed], values);
  int64_t row_bytes = width * (int64_t)sizeof(double), offset = array->rows * row_bytes;
  array->rows += count;
  return scratch_write_at(grid->spool, scratch_default_folder(), values, offset, count * row_bytes);
}

static Status spool_piece(Grid *grid, Span text) {
  const char *path = grid->array->path, *nul = memchr(text.bytes, '\0', text.length);
  if (nul)
    return failure_at_line(path, grid->line - 1 + line_at(text.bytes, nul),
                           REFUSE("this is not .npy, HDF5 or UTF-8 text; for other text name its encoding, "
                                  "such as --encoding UTF-16"));
  if (grid->line == 1) TRY(check_line_ends(path, text = without_byte_order_mark(text)));
  grid->above = (Span){0};
  for (bool is_row = grid->array->columns; !is_row && text.length;) {
    Span rest = text, line = next_record(&rest, grid->separator);
    if (line.length) TRY(examine(grid, line, rest, &is_row));
    if (is_row) break;
    if (line.length) grid->above = line;
    grid->line += 1 + newlines_in(line);
    text = rest;
  }
  return grid->array->columns ? spool_rows(grid, text) : NULL;
}

static Status spool_stream(Grid *grid, Stream *stream) {
  for (int64_t wanted = PIECE_BYTES; wanted <= LINE_BYTES_LIMIT;) {
    TRY(stream_fill(stream, wanted));
    const char *newline = stream->length ? memrchr(stream->bytes, '\n', stream->length) : NULL;
    const char *boundary = NULL;
    if (newline && !stream->ended && (grid->has_row_names || grid->line == 1))
      quotes_scan((Span){stream->bytes, (size_t)(newline + 1 - stream->bytes)}, grid->separator, false,
                  &boundary);
    if (boundary) newline = boundary - 1;
    if (newline) TRY(spool_piece(grid, (Span){stream->bytes, (size_t)(newline + 1 - stream->bytes)}));
    if (stream->ended) return NULL;
    if (newline) stream_drop(stream, newline + 1 - stream->bytes);
    if (!newline) wanted *= 2;
  }
  return REFUSE("%s, line %lld: the line is longer than %d MB", grid->array->path, (long long)grid->line,
                LINE_BYTES_LIMIT >> 20);
}

Status grid_spool(Array *array, const ArrayOptions *options) {
  Grid grid = {array, options->separator, .line = 1};
  TRY(scratch_open(scratch_default_folder(), &grid.spool));
  Stream stream = {0};
  Status status =
      stream_open(&stream, array->path, array->descriptor, encoding_to_convert(options->encoding));
  if (!status) status = spool_stream(&grid, &stream);
  stream_close(&stream);
  array->descriptor = grid.spool;
  return status;
}
