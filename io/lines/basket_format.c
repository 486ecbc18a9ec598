#include "io/lines/basket_format.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#include "io/lines/fields.h"
#include "io/lines/numbers.h"

// So many rows make a pattern plain.
enum { SAMPLE_ROWS = 200, PLAIN_ROWS = 8, RARE_CUT = 20, KEY_BYTES = 32 };

typedef struct {
  const char *start, *end;
  Field *cells;
  int width, filled;  // All its cells, and those up to the last that is not empty.
} Row;

// The first rows that are not blank.
typedef struct {
  Row all[SAMPLE_ROWS];
  Row *rows;
  int count;
  Field *cells;
} Sample;

static void take_sample(const char *at, const char *end, int separator, Sample *sample) {
  Field *next = sample->cells;
  sample->rows = sample->all;
  for (sample->count = 0; at < end && sample->count < SAMPLE_ROWS;) {
    Row row = {.start = at, .cells = next};
    for (bool ended = false; !ended; at += ended ? 1 : separator_bytes(separator)) {
      // A bad quote is left to the parser.
      if (!(at = field_read(at, end, separator, next, &(int){0}))) return;
      row.width++;
      if (next++->text.length) row.filled = row.width;
      ended = *at == '\n';
    }
    row.end = at;
    if (separator == ' ') row.width = row.filled;
    if (row.filled) sample->rows[sample->count++] = row;
  }
}

static Span cell(const Row *row, int index) {
  return index < row->width ? row->cells[index].text : (Span){"", 0};
}
static bool is_number(Span text) { return !number_parse(text, true, &(double){0}); }

static bool is_word(Span text, const char *word) {
  return text.length == strlen(word) && strncasecmp(text.bytes, word, text.length) == 0;
}

Flag flag_parse(Span text) {
  static const char *const words[] = {"false", "true", "0.0", "1.0", "no", "yes", "f", "t", "n", "y"};
  if (text.length == 0) return FLAG_OFF;
  if (text.length == 1 && (*text.bytes == '0' || *text.bytes == '1')) return *text.bytes - '0';
  for (int i = 0; i < LENGTH(words); i++)
    if (is_word(text, words[i])) return i % 2;
  return FLAG_NEITHER;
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
static int best_separator(const char *at, const char *end, BasketLayout layout, Sample *sample) {
  bool has_columns = layout != LAYOUT_BASKETS;
  if (!has_columns && at + strspn(at, "0123456789 \t\r\n") >= end) return ' ';
  int best = ' ', best_score = 0;
  for (const char *candidate = has_columns ? "\t;,|" : "\t;,"; *candidate; candidate++) {
    take_sample(at, end, *candidate, sample);
    int score = rows_cut(sample, has_columns);
    if (score <= (has_columns ? 1 : 2) * best_score) continue;
    best = (unsigned char)*candidate;
    best_score = score;
  }
  take_sample(at, end, ' ', sample);
  return rows_cut(sample, has_columns) > RARE_CUT * best_score ? ' ' : best;
}

static bool occurs_below(const Sample *sample, Span text) {
  for (int i = 1; i < sample->count; i++)
    for (int j = 0; j < sample->rows[i].filled; j++)
      if (spans_equal(cell(&sample->rows[i], j), text)) return true;
  return false;
}

static bool holds_numbers(const Sample *sample, int column) {
  for (int i = 1; i < sample->count; i++)
    if (!is_number(cell(&sample->rows[i], column))) return false;
  return sample->count > 1;
}

static bool repeats_values(const Sample *sample, int column) {
  int repeats = 0;
  for (int i = 2; i < sample->count; i++) {
    Span text = cell(&sample->rows[i], column);
    int j = 1;
    while (j < i && !spans_equal(text, cell(&sample->rows[j], column))) j++;
    repeats += j < i && text.length;
  }
  return sample->count > PLAIN_ROWS && 2 * repeats >= sample->count - 1;
}

static bool has_only_flags(const Sample *sample) {
  bool has_digit_or_word = false;
  for (int i = 1; i < sample->count; i++)
    for (int j = 0; j < sample->rows[i].filled; j++) {
      Span text = cell(&sample->rows[i], j);
      if (!cell(sample->rows, j).length) continue;
      if (flag_parse(text) == FLAG_NEITHER) return false;
      has_digit_or_word |= text.length > 1 || is_number(text);
    }
  return has_digit_or_word;
}

// By its letters in lower case, without a final "id", "no", "number", "name" or "code".
static bool names_pair_field(Span name, int field) {
  static const char *const words[2] = {
      " transaction trans txn tid order basket invoice receipt cart session bill ticket ",
      " item items product sku article stock description itemdescription "};
  static const char *const endings[] = {"", "id", "no", "number", "name", "code"};
  char key[KEY_BYTES + 3] = " ";
  size_t length = 1;
  for (size_t i = 0; i < name.length && length < KEY_BYTES; i++)
    if (isalnum((unsigned char)name.bytes[i])) key[length++] = (char)tolower((unsigned char)name.bytes[i]);
  for (int i = 0; i < LENGTH(endings); i++) {
    size_t cut = strlen(endings[i]);
    if (cut + 1 >= length || strcmp(key + length - cut, endings[i]) != 0) continue;
    const char *found = words[field];
    while ((found = memmem(found, strlen(found), key, length - cut)))
      if (*(found += length - cut) == ' ') return true;
  }
  return false;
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
  bool has_columns = false, names_id = false, names_item = false;
  for (int j = 0; j < header->filled; j++) {
    Span name = cell(header, j);
    if (name.length && (is_number(name) || occurs_below(sample, name))) return LAYOUT_BASKETS;
    has_columns |= (sample->count > 2 && holds_numbers(sample, j)) || repeats_values(sample, j);
    names_id |= names_pair_field(name, 0);
    names_item |= names_pair_field(name, 1);
  }
  if (has_only_flags(sample)) return LAYOUT_FLAGS;
  if (names_id && names_item) return LAYOUT_PAIRS;
  return has_columns && (full_rows > 0 || sample->count > PLAIN_ROWS) ? LAYOUT_TABLE : LAYOUT_BASKETS;
}

// A title fills one cell above wider rows, and a comment starts with "# ".
static void skip_titles(Sample *sample) {
  int wide = 0;
  for (int i = 0; i < sample->count; i++) wide += sample->rows[i].width > 1;
  for (; sample->count > 1; sample->rows++, sample->count--) {
    bool is_title =
        sample->rows->filled == 1 && 2 * wide > sample->count && !is_number(cell(sample->rows, 0));
    if (!is_title && strncmp(sample->rows->start, "# ", 2) != 0) break;
  }
}

static Status check_baskets(const char *path, Sample *sample) {
  static const char *const phrases[] = {
      [LAYOUT_TABLE] = "a table with a header; give --layout table",
      [LAYOUT_PAIRS] = "pairs of a transaction and an item; give --layout pairs",
      [LAYOUT_FLAGS] = "flags under a header of items; give --layout flags"};
  skip_titles(sample);
  BasketLayout layout = apparent_layout(sample);
  if (layout == LAYOUT_BASKETS) return NULL;
  return REFUSE("%s: this looks like %s, or --layout baskets if each line is a list of items", path,
                phrases[layout]);
}

// The column that the next name or number in `list` stands for.
static Status next_listed(const char *path, const char **list, const Row *header, int *column) {
  Span name = {*list, strcspn(*list, ",")};
  *list = name.bytes[name.length] ? name.bytes + name.length + 1 : NULL;
  for (*column = 0; *column < header->filled && !is_number(name); ++*column) {
    Span text = cell(header, *column);
    if (text.length == name.length && strncasecmp(text.bytes, name.bytes, name.length) == 0) return NULL;
  }
  *column = strspn(name.bytes, "0123456789") == name.length
                ? (int)smaller(INT32_MAX, strtol(name.bytes, NULL, 10)) - 1
                : -1;
  if (*column >= 0 && *column < header->width) return NULL;
  return REFUSE("%s: there is no column \"%.*s\", which --columns names", path, (int)name.length, name.bytes);
}

static int find_pair_field(const Row *header, int field) {
  for (int column = 0; column < header->filled; column++)
    if (names_pair_field(cell(header, column), field)) return column;
  return -1;
}

static Status detect_pairs(const char *path, const Sample *sample, const TransactionOptions *options,
                           BasketFormat *format, bool *has_header) {
  const Row *first = sample->rows;
  int *fields = format->pair_fields;
  for (int i = 0; i < 2; i++) fields[i] = options->no_header ? -1 : find_pair_field(first, i);
  bool is_named = fields[0] >= 0 || (fields[1] >= 0 && !occurs_below(sample, cell(first, fields[1])));
  const char *list = options->columns;
  for (int i = 0; i < 2 && options->columns; i++) {
    if (!list)
      return REFUSE(
          "--columns takes the transaction's column and the item's, such as --columns order,product");
    is_named |= !isdigit((unsigned char)*list);
    TRY(next_listed(path, &list, first, &fields[i]));
  }
  if (list) return REFUSE("--columns takes two columns for pairs: the transaction's and the item's");
  // A data frame's index is a first column without a name.
  int next = first->filled > 2 && !cell(first, 0).length;
  if (first->filled - next > 2 && (fields[0] < 0 || fields[1] < 0) && !is_number(cell(first, 0)) && is_named)
    return REFUSE(
        "%s: it is not plain which columns hold the transaction and the item; name them with --columns",
        path);
  if (!is_named && !options->columns) fields[0] = fields[1] = -1;
  for (int i = 0; i < 2; i++) {
    if (fields[i] < 0) fields[i] = next + (next == fields[1 - i]);
    Span name = cell(first, fields[i]);
    is_named |= (!is_number(name) && holds_numbers(sample, fields[i])) || is_word(name, "id");
  }
  *has_header = is_named && !options->no_header;
  return NULL;
}

static Status read_header(Arena *arena, const char *path, const Sample *sample,
                          const TransactionOptions *options, Names *header) {
  SCOPED Arena scratch = {0};
  const Row *first = sample->rows;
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
  if (status)
    return status_first(failure(status->exit_code, "%s, line 1: %s", path, status->message), status);
  for (int32_t i = 0; i < width; i++)
    if (numbers[i] != i && chosen[i].length)
      return REFUSE("%s: the header has \"%s\" twice; if there is no header, give --no-header", path,
                    name_text(header, i));
  return NULL;
}

Status basket_format_detect(Arena *arena, const char *path, Span head, const TransactionOptions *options,
                            BasketFormat *format) {
  SCOPED Arena scratch = {0};
  Sample sample = {.cells = NEW(&scratch, Field, (int64_t)head.length + 1)};
  TRY(arena_status(&scratch));
  const char *at = head.bytes, *end = at + head.length;
  if (head.length >= 3 && memcmp(at, "\xef\xbb\xbf", 3) == 0) at += 3;
  *format = (BasketFormat){(BasketLayout)larger(LAYOUT_BASKETS, options->layout), options->separator,
                           .data_offset = 0};
  // Excel's way to name the separator.
  if (end - at > 5 && memcmp(at, "sep=", 4) == 0 && strchr(",;\t|", at[4]) && strchr("\r\n", at[5])) {
    if (!format->separator) format->separator = (unsigned char)at[4];
    at = (const char *)memchr(at, '\n', end - at) + 1;
  }
  if (!format->separator) format->separator = best_separator(at, end, format->layout, &sample);
  take_sample(at, end, format->separator, &sample);
  format->data_offset = at - head.bytes;
  if (options->layout == LAYOUT_UNSAID) return check_baskets(path, &sample);
  if (options->layout == LAYOUT_BASKETS || sample.count == 0) return NULL;
  bool has_header = !options->no_header;
  if (has_header) skip_titles(&sample);
  if (options->layout == LAYOUT_PAIRS)
    TRY(detect_pairs(path, &sample, options, format, &has_header));
  else
    TRY(read_header(arena, path, &sample, options, &format->header));
  format->data_offset = (has_header ? sample.rows->end : sample.rows->start) - head.bytes;
  return NULL;
}
