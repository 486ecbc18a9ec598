#include "io/lines/records.h"

#include <ctype.h>
#include <float.h>
#include <math.h>

#include "core/utf8.h"
#include "io/lines/plain.h"

enum { QUOTED_BYTES = 60 };

static Span cell(const Record *record, int index) {
  return index != ABSENT && index < record->count ? record->fields[index].text : (Span){"", 0};
}

static Status refuse_cell(const RecordReader *reader, Role role, Span text, const char *cause) {
  if (utf8_valid_bytes(text) < text.length)
    return REFUSE("this is not UTF-8 text; name its encoding with " ENCODING_OPTION);
  return REFUSE("the %s \"%.*s\" %s", role_word(reader->options->topic, role),
                (int)smaller(QUOTED_BYTES, (int64_t)text.length), text.bytes, cause);
}

static Status refuse_missing(const RecordReader *reader, const Record *record, Role role) {
  if (reader->layout.fields[role] >= FIELD_LIMIT)
    return REFUSE("only the first %d fields can be used, and --columns names a later one", FIELD_LIMIT);
  int field = reader->layout.fields[role];
  const char *word = role_word(reader->options->topic, role);
  if (field == ABSENT) return REFUSE("there is no column for the %s", word);
  if (field < record->count) return REFUSE("the %s in field %d is empty", word, field + 1);
  return REFUSE(
      "the line is short: it has %d field%s, and the %s should be field %d; see --columns and --separator",
      record->count, record->count == 1 ? "" : "s", word, field + 1);
}

static Status read_name(const RecordReader *reader, const Record *record, Role role, NameQueue *queue,
                        int32_t *code) {
  const Layout *layout = &reader->layout;
  Span text = cell(record, layout->fields[role]);
  if (text.length == 0 && reader->options->topic != TOPIC_ITEMS) return refuse_missing(reader, record, role);
  double index = 0;
  if (layout->is_matrix_market && (number_parse(text, false, &index) || index != floor(index) || index < 1 ||
                                   index > (double)layout->shape[role]))
    return refuse_cell(reader, role, text, "lies outside the matrix");
  NameTable *table = role == ROLE_ROW ? reader->row_table : reader->column_table;
  if (text.length && !record->fields[layout->fields[role]].has_doubled_quotes) {
    name_queue_add(queue, table, text, code);
    return NULL;
  }
  char room[NAME_BYTES_LIMIT + 1];
  if (text.length) text = field_unquoted(record->fields[layout->fields[role]], room, sizeof room);
  return name_table_add(table, text, code);
}

// Under a header that ends with the rating, 3,5 would otherwise pass for 3 and a further column.
static bool is_split_by_comma(const Layout *layout, const Record *record) {
  int field = layout->fields[ROLE_VALUE];
  Span whole = cell(record, field), rest = cell(record, field + 1);
  return layout->separator == ',' && layout->header_width == field + 1 && record->count == field + 2 &&
         rest.length <= 3 && strspn(rest.bytes, "0123456789") == rest.length &&
         !memchr(whole.bytes, '.', whole.length);
}

static Status read_value(const RecordReader *reader, const Record *record, float *value) {
  const Layout *layout = &reader->layout;
  bool counts = reader->options->values == VALUES_COUNTS;
  Span text = cell(record, layout->fields[ROLE_VALUE]);
  *value = 1;
  if (text.length == 0) return counts ? NULL : refuse_missing(reader, record, ROLE_VALUE);
  double number = 0;
  const char *cause = number_parse(text, layout->separator == ';', &number);
  if (!cause && fabs(number) > FLT_MAX) cause = "is too large for single precision";
  if (!cause && counts && number < 0) cause = "is negative, which a count of plays or clicks cannot be";
  if (!cause && is_split_by_comma(layout, record))
    cause = "is followed by a field that the header does not name; quote it if that is a decimal comma";
  if (cause && isalpha((unsigned char)*text.bytes) && !is_missing_number(text))
    cause = "is not a number; if the rating is in another column, name the columns with --columns";
  if (cause) return refuse_cell(reader, ROLE_VALUE, text, cause);
  *value = (float)number;
  return NULL;
}

static Status read_time(const RecordReader *reader, const Record *record, double *time) {
  int field = reader->layout.fields[ROLE_TIME];
  Span text = cell(record, field), clock = cell(record, field + 1);
  // Where spaces separate, the time of day is a field of its own.
  if (reader->layout.separator == ' ' && text.length && memchr(clock.bytes, ':', clock.length) &&
      !time_parse((Span){text.bytes, (size_t)(clock.bytes + clock.length - text.bytes)},
                  reader->layout.date_order, time))
    return NULL;
  const char *cause = time_parse(text, reader->layout.date_order, time);
  if (cause) *time = NAN;
  // A column of other things is no loss, but dates that an option would make plain are.
  if (!cause || (reader->options->times == TIMES_OPTIONAL && !date_needs_order(text))) return NULL;
  return text.length ? refuse_cell(reader, ROLE_TIME, text, cause)
                     : refuse_missing(reader, record, ROLE_TIME);
}

static Status read_record(const RecordReader *reader, const Record *record, NameQueue *queue,
                          const Entries *entries, int64_t at) {
  Span column;
  entries->rows[at] = entries->columns[at] = NO_CODE;
  if (entries->times) entries->times[at] = NAN;
  if (reader->layout.in_blocks && is_block_heading(cell(record, 0), record->count, &column))
    return name_table_add(reader->column_table, column, &entries->columns[at]);
  TRY(read_name(reader, record, ROLE_ROW, queue, &entries->rows[at]));
  if (!reader->layout.in_blocks) TRY(read_name(reader, record, ROLE_COLUMN, queue, &entries->columns[at]));
  if (entries->values) TRY(read_value(reader, record, &entries->values[at]));
  return entries->times ? read_time(reader, record, &entries->times[at]) : NULL;
}

static inline const char *read_digits(const char *at, uint64_t *value) {
  for (unsigned digit = 0; (digit = (unsigned char)*at - (unsigned)'0') <= 9; at++)
    *value = *value * 10 + digit;
  return at;
}

typedef struct {
  Span text;
  uint64_t value;  // SMALL_NAME_LIMIT or more for any name but a small number.
} PlainName;

// Returns the start of the next field, or NULL.
static inline const char *read_plain_name(const char *at, const char *end, char separator, bool is_doubled,
                                          PlainName *name) {
  const char *last = read_digits(at, &name->value);
  if (__builtin_expect(*last != separator || last - at > 8 || (*at == '0' && last > at + 1), false)) {
    if (*at == '"' || *(last = run_end(last, end, separator)) != separator) return NULL;
    name->value = SMALL_NAME_LIMIT;
  }
  name->text = (Span){at, (size_t)(last - at)};
  return last > at && last[is_doubled] == separator ? last + 1 + is_doubled : NULL;
}

static inline void add_plain_name(NameQueue *queue, NameTable *table, PlainName name, int32_t *code) {
  if (__builtin_expect(name.value < SMALL_NAME_LIMIT, true))
    *code = name_table_add_small(table, (int32_t)name.value);
  else
    name_queue_add_long(queue, table, name.text, code);
}

static inline bool has_room(const NameQueue *queue) { return queue->count + 2 <= NAME_QUEUE_LENGTH; }

// The usual line is two bare names, a plain decimal and perhaps whole seconds. Reading it in one pass is
// three times as fast. Returns the first line that is anything else, or that the queue has no room for.
__attribute__((always_inline)) static inline const char *read_plain_lines(const RecordReader *reader,
                                                                          bool is_doubled, const char *at,
                                                                          const char *end, NameQueue *queue,
                                                                          const Entries *entries,
                                                                          int64_t *next) {
  static const float POWERS_OF_TEN[] = {1, 1e1F, 1e2F, 1e3F, 1e4F, 1e5F, 1e6F};
  const Layout *layout = &reader->layout;
  const bool has_tabs = layout->separator == ' ' && *run_end(at, end, ' ') == '\t';
  const char separator = (char)(is_doubled ? ':' : has_tabs ? '\t' : layout->separator);
  const bool may_go_on = layout->header_width != 3, is_bounded = layout->is_matrix_market;
  const bool has_time = entries->times && layout->fields[ROLE_TIME] == 3,
             needs_time = reader->options->times == TIMES_REQUIRED;
  const uint64_t rows = smaller(layout->shape[0], SMALL_NAME_LIMIT - 1),
                 columns = smaller(layout->shape[1], SMALL_NAME_LIMIT - 1);
  const Entries to = *entries;
  int64_t count = *next;
  for (const char *c = at; at < end && has_room(queue); at = ++c, count++) {
    PlainName row = {0}, column = {0};
    uint64_t digits = 0, seconds = 0;
    if (!(c = read_plain_name(c, end, separator, is_doubled, &row)) ||
        !(c = read_plain_name(c, end, separator, is_doubled, &column)))
      break;
    if (is_bounded && (row.value - 1 >= rows || column.value - 1 >= columns)) break;
    const char *first = c, *point = c = read_digits(c, &digits);
    if (*c == '.') c = read_digits(c + 1, &digits);
    // Up to seven digits are exact in a float, and fifteen in a double.
    if (point == first || c - first >= LENGTH(POWERS_OF_TEN) + 1) break;
    float value = c == point ? (float)digits : (float)digits / POWERS_OF_TEN[c - point - 1];
    bool goes_on = *c == separator && c[is_doubled] == separator && may_go_on, is_timed = goes_on && has_time;
    if (is_timed) {
      c = read_digits(first = c + 1 + is_doubled, &seconds);
      if (c == first || c - first > 15) break;
      goes_on = false;
    }
    while (goes_on && *c != '\n' && *c != '"') c++;
    c += *c == '\r';
    if (*c != '\n' || (needs_time && !is_timed)) break;
    add_plain_name(queue, reader->row_table, row, &to.rows[count]);
    add_plain_name(queue, reader->column_table, column, &to.columns[count]);
    if (to.values) to.values[count] = value;
    if (to.times) to.times[count] = is_timed ? (double)seconds : NAN;
  }
  *next = count;
  return at;
}

static bool may_be_plain(const Layout *layout, const Entries *entries) {
  const int *fields = layout->fields;
  return fields[ROLE_ROW] == 0 && fields[ROLE_COLUMN] == 1 && fields[ROLE_VALUE] == 2 &&
         (!entries->times || fields[ROLE_TIME] == 3 || fields[ROLE_TIME] == ABSENT);
}

// Stops at the end, at a bad record, or when the queue is full.
static Status read_records(const RecordReader *reader, const char **at, const char *end, NameQueue *queue,
                           const Entries *entries, int64_t *next) {
  const Layout *layout = &reader->layout;
  const bool is_plain = may_be_plain(layout, entries);
  Record record;
  for (const char *after = NULL; *at < end && has_room(queue); *at = after) {
    if (is_plain)
      *at = layout->separator == SEPARATOR_DOUBLE_COLON
                ? read_plain_lines(reader, true, *at, end, queue, entries, next)
                : read_plain_lines(reader, false, *at, end, queue, entries, next);
    if (*at == end || !has_room(queue)) break;
    if (!(after = record_split(*at, end, layout->separator, &record))) return REFUSE("a quote is not closed");
    if (record.count && !starts_with_line(*at, end, layout->header))
      TRY(read_record(reader, &record, queue, entries, (*next)++));
  }
  return NULL;
}

Status records_parse(const RecordReader *reader, Span text, int64_t first_line, const Entries *entries,
                     int64_t *next) {
  NameQueue queue;
  queue.count = 0;
  for (const char *at = text.bytes, *end = at + text.length; at < end;) {
    Status cause = read_records(reader, &at, end, &queue, entries, next);
    // A waiting name comes before whatever else was wrong.
    Span place = {at, 0};
    if ((cause = status_first(name_queue_flush(&queue, &place), cause)))
      return failure_at_line(reader->path, first_line - 1 + line_at(text.bytes, place.bytes), cause);
  }
  return NULL;
}
