#include "io/lines/basket_format.h"

#include <strings.h>

#include "io/lines/numbers.h"
#include "io/lines/plain.h"
#include "io/lines/table_header.h"

enum { RARE_CUT = 20 };

// Such as NumPy's 1.000e+00.
__attribute__((noinline)) static Flag flag_of_number(Span text) {
  double number = 0;
  return number_parse(text, false, &number) || (number != 0 && number != 1) ? FLAG_NEITHER : (Flag)number;
}

Flag flag_parse(Span text) {
  if (text.length == 0) return FLAG_OFF;
  if (text.length == 1 && (*text.bytes == '0' || *text.bytes == '1')) return *text.bytes - '0';
  static const Span words[] = {{"false", 5}, {"true", 4}, {"0.0", 3}, {"1.0", 3}, {"no", 2},
                               {"yes", 3},   {"f", 1},    {"t", 1},   {"n", 1},   {"y", 1}};
  for (int i = 0; i < LENGTH(words); i++)
    if (text.length == words[i].length && strncasecmp(text.bytes, words[i].bytes, text.length) == 0)
      return i % 2;
  return flag_of_number(text);
}

// A separator that cuts through quoted cells leaves their quotes in the text.
static bool has_loose_quote(const Row *row) {
  for (const Field *field = row->cells; field < row->cells + row->filled; field++)
    if (!field->has_doubled_quotes && field->text.length && field->text.bytes[field->text.length - 1] == '"')
      return true;
  return false;
}

// Rows that the separator cuts; in a file with columns, the most that it cuts into equally many cells.
static int rows_cut(const Sample *sample, bool has_columns) {
  int most = 0;
  for (const Row *model = sample->rows; model < sample->rows + sample->count; model++) {
    int count = 0;
    for (const Row *row = model; row < sample->rows + sample->count; row++)
      count += row->width > 1 && (!has_columns || row->width == model->width) && !has_loose_quote(row);
    most = (int)larger(most, count);
    if (!has_columns || 2 * most > sample->count) break;
  }
  return most;
}

// Names hold spaces more often than commas, and commas more often than semicolons or tabs. So a later
// candidate has to do better, and in ragged baskets much better. Spaces serve where the others are rare.
static int best_separator(Sample *sample, BasketLayout layout) {
  bool has_columns = layout != LAYOUT_BASKETS;
  if (!has_columns && !sample->start[strspn(sample->start, "0123456789 \t\r\n")]) return ' ';
  int best = ' ', best_score = 0;
  for (const char *candidate = has_columns ? "\t;,|" : "\t;,"; *candidate; candidate++) {
    sample_take(sample, *candidate);
    int score = rows_cut(sample, has_columns);
    if (score <= (has_columns ? 1 : 2) * best_score) continue;
    best = (unsigned char)*candidate;
    best_score = score;
  }
  sample_take(sample, ' ');
  return rows_cut(sample, has_columns) > RARE_CUT * best_score ? ' ' : best;
}

// A bar may separate items, or be part of their names.
static Status check_bars(const char *path, Sample *sample) {
  sample_take(sample, '|');
  if (2 * rows_cut(sample, false) <= sample->count) return NULL;
  return REFUSE("%s: bars or spaces may separate the items; give --separator '|' or --separator space", path);
}

static bool occurs_below(const Sample *sample, Span text) {
  for (int i = 1; i < sample->count; i++)
    for (int j = 0; j < sample->rows[i].filled; j++)
      if (spans_equal(row_cell(&sample->rows[i], j), text)) return true;
  return false;
}

static bool holds_numbers(const Sample *sample, int column) {
  for (int i = 1; i < sample->count; i++)
    if (!is_number(row_cell(&sample->rows[i], column))) return false;
  return sample->count > 1;
}

static bool has_only_flags(const Sample *sample) {
  bool has_digit_or_word = false;
  for (int i = 1; i < sample->count; i++)
    for (int j = 0; j < sample->rows[i].filled; j++) {
      Span text = row_cell(&sample->rows[i], j);
      if (!row_cell(sample->rows, j).length) continue;
      if (flag_parse(text) == FLAG_NEITHER) return false;
      has_digit_or_word |= text.length > 1 || is_number(text);
    }
  return has_digit_or_word;
}

// Baskets have no first line of names that never come back, over rows that are all as wide.
static BasketLayout apparent_layout(const Sample *sample) {
  const Row *header = sample->rows;
  if (sample->count < 2 || header->filled < 2) return LAYOUT_BASKETS;
  int full_rows = 0;
  for (int i = 1; i < sample->count; i++) {
    if (sample->rows[i].width != header->width) return LAYOUT_BASKETS;
    full_rows += sample->rows[i].filled >= header->filled;
  }
  // So many zeros and ones in a row are no basket, whatever stands above them.
  if (header->filled > 2 && full_rows > 1 && has_only_flags(sample)) return LAYOUT_FLAGS;
  bool has_columns = false;
  for (int j = 0; j < header->filled; j++) {
    Span name = row_cell(header, j);
    if (name.length && (is_number(name) || occurs_below(sample, name))) return LAYOUT_BASKETS;
    has_columns |= (sample->count > 2 && holds_numbers(sample, j)) || sample_repeats_values(sample, j);
  }
  if (has_only_flags(sample)) return LAYOUT_FLAGS;
  if (row_names_pair(header)) return LAYOUT_PAIRS;
  return has_columns && (full_rows > 0 || sample->count > PLAIN_ROWS) ? LAYOUT_TABLE : LAYOUT_BASKETS;
}

static Status check_baskets(const char *path, Sample *sample) {
  static const char *const phrases[] = {
      [LAYOUT_TABLE] = "a table with a header; give --layout table",
      [LAYOUT_PAIRS] = "pairs of a transaction and an item; give --layout pairs",
      [LAYOUT_FLAGS] = "flags under a header of items; give --layout flags"};
  sample_skip_comments(sample);
  sample_take(sample, sample->separator);
  sample_skip_titles(sample);
  BasketLayout layout = apparent_layout(sample);
  if (layout == LAYOUT_BASKETS) return NULL;
  return REFUSE("%s: this looks like %s, or --layout baskets if each line is a list of items", path,
                phrases[layout]);
}

// The column that the next name or number in `list` stands for.
static Status next_listed(const char *path, const char **list, const Row *header, int *column) {
  Span name = listed_next(list);
  *column = listed_find(header, name);
  if (*column >= 0 && *column < header->width) return NULL;
  return REFUSE("%s: there is no column \"%.*s\", which --columns names", path, (int)name.length, name.bytes);
}

static Status detect_pairs(const char *path, const Sample *sample, const Row *first,
                           const TransactionOptions *options, BasketFormat *format, bool *has_header) {
  int *fields = format->pair_fields;
  for (int i = 0; i < 2; i++) fields[i] = options->no_header ? ABSENT : header_find(first, PAIR_HEADINGS[i]);
  bool is_named = fields[0] >= 0 || (fields[1] >= 0 && !occurs_below(sample, row_cell(first, fields[1]))) ||
                  listed_has_names(options->columns);
  const char *list = options->columns;
  for (int i = 0; i < 2 && options->columns; i++) {
    if (!list)
      return REFUSE(
          "--columns takes the transaction's column and the item's, such as --columns order,product");
    TRY(next_listed(path, &list, first, &fields[i]));
  }
  if (list) return REFUSE("--columns takes two columns for pairs: the transaction's and the item's");
  // A data frame's index is a first column without a name.
  int next = first->filled > 2 && !row_cell(first, 0).length;
  if (first->filled - next > 2 && (fields[0] < 0 || fields[1] < 0) && !is_number(row_cell(first, 0)) &&
      is_named)
    return REFUSE(
        "%s: it is not plain which columns hold the transaction and the item; name them with --columns",
        path);
  if (!is_named && !options->columns) fields[0] = fields[1] = -1;
  for (int i = 0; i < 2; i++) {
    if (fields[i] < 0) fields[i] = next + (next == fields[1 - i]);
    is_named |= sample_tops_numbers(sample, fields[i]) || is_one_of(row_cell(first, fields[i]), "id ");
  }
  *has_header = is_named && !options->no_header;
  return NULL;
}

static Status read_header(Arena *arena, const char *path, int64_t line, const Row *first,
                          const TransactionOptions *options, Names *header) {
  SCOPED Arena scratch = {0};
  int width = options->no_header ? first->width : first->filled;
  Span *names = NEW(&scratch, Span, first->width),
       *chosen = options->columns ? NEW(&scratch, Span, first->width) : names;
  char *room = NEW(&scratch, char, first->end - first->start);
  TRY(arena_status(&scratch));
  for (int i = 0; i < first->width; i++) {
    const char *number = options->no_header ? arena_format(&scratch, "%d", i + 1) : "";
    TRY(arena_status(&scratch));
    names[i] = options->no_header ? span_of(number)
                                  : field_unquoted(first->cells[i], room, first->cells[i].text.length);
    if (!options->no_header) room += names[i].length;
    if (options->columns) chosen[i] = span_of("");
  }
  for (const char *list = options->columns; list;) {
    int column = 0;
    TRY(next_listed(path, &list, first, &column));
    chosen[column] = names[column];
  }
  TRY(names_from_spans(arena, chosen, width, header));
  int32_t *numbers = NULL;
  Status status = names_match(&scratch, header, header, &numbers);
  if (status) return failure_at_line(path, line, status);
  for (int32_t i = 0; i < width; i++)
    if (numbers[i] != i && chosen[i].length)
      return REFUSE("%s: the header has \"%s\" twice; if there is no header, give --no-header", path,
                    name_text(header, i));
  return NULL;
}

Status basket_format_detect(Arena *arena, const char *path, Span head, const TransactionOptions *options,
                            BasketFormat *format) {
  SCOPED Arena scratch = {0};
  Sample sample;
  TRY(sample_open(&sample, &scratch, head, options->separator));
  *format = (BasketFormat){(BasketLayout)larger(LAYOUT_BASKETS, options->layout), sample.separator,
                           .data_offset = sample.start - head.bytes};
  if (format->layout != LAYOUT_BASKETS) sample_skip_comments(&sample);
  if (!format->separator) {
    format->separator = best_separator(&sample, format->layout);
    if (format->separator == ' ' && format->layout == LAYOUT_BASKETS) TRY(check_bars(path, &sample));
  }
  sample.separator = format->separator;
  if (options->layout == LAYOUT_UNSAID) return check_baskets(path, &sample);
  if (options->layout == LAYOUT_BASKETS) return NULL;
  sample_take(&sample, format->separator);
  format->data_offset = sample.start - head.bytes;
  if (sample.count == 0) return NULL;
  const Row *header = NULL;
  bool has_header = !options->no_header;
  TRY(table_header_find(path, &sample, options, &header));
  if (options->layout == LAYOUT_PAIRS)
    TRY(detect_pairs(path, &sample, header, options, format, &has_header));
  else
    TRY(read_header(arena, path, line_at(head.bytes, header->start), header, options, &format->header));
  if (has_header) format->header_line = header_line(header);
  format->data_offset = (has_header && header == sample.rows ? header->end : sample.rows->start) - head.bytes;
  return NULL;
}
