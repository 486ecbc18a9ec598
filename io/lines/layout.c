#include "io/lines/layout.h"

#include <math.h>
#include <stdio.h>
#include <strings.h>
#include <utf8proc.h>

#include "io/lines/plain.h"

#define ITEM_KEYS \
  " item | movie film product artist song track book isbn asin place business anime game article sku | "
#define RATING_KEYS " rating ratings bookrating stars overall "
#define COUNT_KEYS " score value weight count plays playcount clicks quantity "

static const struct {
  const char *word, *keys;
} ROLE_NAMES[][ROLES] = {
    [TOPIC_RATINGS] = {{"user",
                        " user | username customer cust visitor reviewer member person client | u row "},
                       {"item", ITEM_KEYS "i col column "},
                       {"rating", RATING_KEYS "|" COUNT_KEYS},
                       {"time", " time timestamp ts date datetime unixtime unixreviewtime createdat "}},
    [TOPIC_WORDS] = {{"first word", " word1 worda w1 term1 firstword "},
                     {"second word", " word2 wordb w2 term2 secondword "},
                     {"rating",
                      " similarity sim simlex999 humanmean rating score | relatedness mean value weight "},
                     {"time", ""}},
    [TOPIC_ITEMS] = {
        {"item", ITEM_KEYS "id "},
        {"title", " title movietitle booktitle | name itemname productname | label description "},
        {"", ""},
        {"", ""}}};

const char *role_word(Topic topic, Role role) { return ROLE_NAMES[topic][role].word; }

static bool is_taken(const int fields[ROLES], int field) {
  for (int role = 0; role < ROLES; role++)
    if (fields[role] == field) return true;
  return false;
}

// Returns how many roles the row names.
static int find_roles(const Row *row, const TripleOptions *options, int fields[ROLES]) {
  int named = 0;
  for (int role = 0; role < ROLES; role++) {
    // Where counts are read, they serve as well as a rating beside them.
    bool are_counts = role == ROLE_VALUE && options->values == VALUES_COUNTS;
    const char *keys = are_counts ? RATING_KEYS COUNT_KEYS : ROLE_NAMES[options->topic][role].keys;
    fields[role] = header_find(row, (Heading){keys, " id "});
    named += fields[role] != ABSENT;
  }
  return named;
}

// The roles that a header does not name take its other columns in order, but for one that numbers the lines.
static void place_other_roles(const Row *header, int fields[ROLES]) {
  int index = header->filled > 2 && !row_cell(header, 0).length
                  ? 0
                  : header_find(header, (Heading){" unnamed0 index row | id no nr ", NULL});
  // In "id,item,rating" it is the user's.
  int spare = header->filled - (fields[ROLE_VALUE] != ABSENT) - (fields[ROLE_TIME] != ABSENT);
  bool are_names_placed = fields[ROLE_ROW] != ABSENT && fields[ROLE_COLUMN] != ABSENT;
  if (row_cell(header, index).length && !are_names_placed && spare <= 2 + (fields[ROLE_VALUE] == ABSENT))
    index = ABSENT;
  for (int role = 0, next = 0; role < ROLES; role++) {
    while (is_taken(fields, next) || next == index) next++;
    // A time without a name can only come last.
    while (role == ROLE_TIME &&
           (next <= fields[ROLE_ROW] || next <= fields[ROLE_COLUMN] || next <= fields[ROLE_VALUE]))
      next++;
    if (fields[role] == ABSENT) fields[role] = next;
  }
}

// Of the roles without a column, the one that a name such as "customer_no" or "user rating" ends on.
static int role_mentioned(Span name, Topic topic, const int named[ROLES]) {
  int found = ABSENT, last = ABSENT;
  for (int role = 0; role < ROLES; role++) {
    int place = header_mention(name, ROLE_NAMES[topic][role].keys);
    if (place > last) found = role;
    if (place > last) last = place;
  }
  return found != ABSENT && named[found] == ABSENT ? found : ABSENT;
}

// Names that only mention a role count where they contradict the usual order.
static void place_roles(const Row *header, const TripleOptions *options, int fields[ROLES]) {
  int named[ROLES];
  find_roles(header, options, named);
  memcpy(fields, named, sizeof named);
  place_other_roles(header, fields);
  bool is_contradicted = false;
  for (int role = ROLE_ROW; role <= ROLE_VALUE; role++) {
    int mentioned = role_mentioned(row_cell(header, fields[role]), options->topic, named);
    is_contradicted |= named[role] == ABSENT && mentioned != ABSENT && mentioned != role;
  }
  if (!is_contradicted) return;
  for (int column = 0; column < header->filled; column++) {
    int role = role_mentioned(row_cell(header, column), options->topic, named);
    if (role != ABSENT && !is_taken(named, column)) named[role] = column;
  }
  place_other_roles(header, memcpy(fields, named, sizeof named));
}

// In any script.
static bool starts_with_digit(Span text) {
  utf8proc_int32_t first = 0;
  return utf8proc_iterate((const utf8proc_uint8_t *)text.bytes, (utf8proc_ssize_t)text.length, &first) > 0 &&
         utf8proc_category(first) == UTF8PROC_CATEGORY_ND;
}

// Tells the first line of data, even a bad one, from a title or a header: a bad line must be reported.
static bool starts_with_data(const Sample *sample, const int fields[ROLES], ValueNeed need) {
  const Row *first = sample->rows;
  Span value = row_cell(first, fields[ROLE_VALUE]);
  Span ids[2] = {row_cell(first, fields[ROLE_ROW]), row_cell(first, fields[ROLE_COLUMN])};
  if (is_number(ids[0]) || is_number(value) || starts_with_digit(value) || is_missing_number(value))
    return true;
  for (const Row *row = first + 1; row < first + sample->count; row++)
    for (int role = ROLE_ROW; role <= ROLE_COLUMN; role++) {
      Span other = row_cell(row, fields[role]);
      if (other.length && spans_equal(ids[role], other) && !is_number(other)) return true;
      if (same_shape(ids[role], other) && (role == ROLE_ROW || value.length)) return true;
    }
  // Without ratings, only a word at the top of a column of numbers shows a header.
  for (int role = ROLE_ROW; role <= ROLE_VALUE; role++)
    if (sample_tops_numbers(sample, fields[role])) return false;
  return need != VALUES_REQUIRED && ids[1].length;
}

// A title such as "User ratings" has fewer cells than the data.
static bool is_narrow(const Sample *sample, const Row *row) {
  return sample->count && row->filled < smaller(3, sample->rows[sample->count - 1].filled);
}

static bool names_both(const Row *row, const TripleOptions *options) {
  int fields[ROLES];
  find_roles(row, options, fields);
  return fields[ROLE_ROW] != ABSENT && fields[ROLE_COLUMN] != ABSENT;
}

static bool names_columns(const Sample *sample, const Row *row, const TripleOptions *options) {
  int fields[ROLES];
  if (row_has_number(row)) return false;
  int named = find_roles(row, options, fields);
  if (options->topic != TOPIC_ITEMS)
    return named >= 2 && (!is_narrow(sample, row) || names_both(row, options));
  // "tea,book" may well be a line of a list.
  char key[KEY_BYTES];
  header_key(row_cell(row, fields[ROLE_ROW]), key);
  size_t length = strlen(key);
  return named >= 2 ||
         (row->filled > 1 && (!strcmp(key, "item") || (length >= 2 && !strcmp(key + length - 2, "id"))));
}

// A header that names its columns, wherever above the data it is. It becomes the sample's first row, unless
// it is a comment.
static const Row *find_named_header(Sample *sample, const TripleOptions *options) {
  for (int i = 0, alike = 0; i < sample->count && alike < TITLE_ROWS; i++) {
    const Row *row = &sample->rows[i];
    alike = i > 0 && row->filled > 1 && row->filled == row[-1].filled ? alike + 1 : 0;
    // The third row of one width is within a table, whatever words it holds, unless it is set apart.
    bool is_within = alike >= 2 && (!row->follows_blank || row[-1].follows_blank);
    // A title such as "User item ratings" may stand above the real header.
    if (!is_within && names_columns(sample, row, options) &&
        (i + 1 == sample->count || !names_columns(sample, row + 1, options))) {
      sample_drop(sample, i);
      return row;
    }
    if (row->filled > 2 && is_number(row_cell(row, 0)) && is_number(row_cell(row, 2))) break;
  }
  return names_both(&sample->commented, options) ? &sample->commented : NULL;
}

// Drops titles, and a header of names that are not known. Returns the last row dropped, or NULL.
static const Row *drop_to_data(Sample *sample, const TripleOptions *options, int fields[ROLES]) {
  const Row *row = NULL;
  for (bool is_header = false;
       !is_header && sample->count && !starts_with_data(sample, fields, options->values);) {
    row = sample->rows;
    // What follows a header is data, whatever it looks like.
    is_header =
        row->filled >= 3 && sample->count > 1 && row[1].filled == row->filled && sample->separator != ' ';
    if (!options->columns && row->filled > 1 && !is_narrow(sample, row)) place_roles(row, options, fields);
    sample_drop(sample, 1);
  }
  return row;
}

static bool holds_fractions(const Sample *sample, int column) {
  int numbers = 0, fractions = 0;
  for (const Row *row = sample->rows; row < sample->rows + sample->count; row++) {
    double number = 0;
    numbers += !number_parse(row_cell(row, column), true, &number);
    fractions += number != floor(number);
  }
  return numbers == sample->count && 10 * fractions > numbers;
}

// A header of unknown names may have them in any order.
static Status check_order(const char *path, const Sample *sample, const Row *header, const int fields[ROLES],
                          Topic topic) {
  for (int role = ROLE_ROW; role <= ROLE_COLUMN; role++)
    if (holds_fractions(sample, fields[role]) && !holds_fractions(sample, fields[ROLE_VALUE]))
      return REFUSE(
          "%s, line %lld: the header's names are not known, and column %d looks like the rating, not "
          "the %s; name the columns with --columns",
          path, (long long)line_at(sample->head.bytes, header->start), fields[role] + 1,
          role_word(topic, role));
  return NULL;
}

// Between spaces, "Movie ratings today" reads like a header.
static Status check_title(const char *path, const Sample *sample, const Row *header,
                          const int fields[ROLES]) {
  if (fields[ROLE_ROW] == 0 && fields[ROLE_COLUMN] == 1) return NULL;
  return failure_at_line(path, line_at(sample->head.bytes, header->start),
                         REFUSE("this may be a title or a header; give --columns, such as --columns 1,2,3"));
}

static Status find_columns(const char *path, Sample *sample, const TripleOptions *options, Layout *layout) {
  const char *list = options->columns;
  int *fields = layout->fields;
  const Row *header = !list                    ? find_named_header(sample, options)
                      : listed_has_names(list) ? listed_header(sample, list)
                                               : NULL;
  if (!header && listed_has_names(list)) return listed_refuse(path, sample, list);
  for (int role = 0; role < ROLES; role++)
    fields[role] = !options->columns ? role
                   : list            ? listed_find(header ? header : &(Row){0}, listed_next(&list))
                                     : ABSENT;
  if (header && !options->columns) place_roles(header, options, fields);
  if (header == sample->rows) layout->header = header_line(header);
  bool is_shifted = header == sample->rows && sample_has_row_numbers(sample);
  for (int role = 0; role < ROLES; role++) fields[role] += is_shifted && fields[role] != ABSENT;
  if (options->wants_rows_only) fields[ROLE_COLUMN] = fields[ROLE_ROW];
  if (header == sample->rows) sample_drop(sample, 1);
  if (!header && options->topic != TOPIC_ITEMS && (header = drop_to_data(sample, options, fields)) &&
      !options->columns && header->filled > 2)
    TRY(check_order(path, sample, header, fields, options->topic));
  if (header && !options->columns && !is_shifted && sample->separator == ' ' &&
      options->topic != TOPIC_ITEMS && !names_both(header, options))
    TRY(check_title(path, sample, header, fields));
  if (header) layout->header_width = header->filled + is_shifted;
  layout->data_offset =
      (header && header != &sample->commented ? header->end : sample->start) - sample->head.bytes;
  return NULL;
}

// The order that the dates in the file's head leave possible, if only one.
static DateOrder find_date_order(Span head, const Layout *layout) {
  Record record;
  int field = layout->fields[ROLE_TIME], rows = 0, unclear = 0;
  for (const char *at = head.bytes + layout->data_offset, *end = head.bytes + head.length;
       at < end && (unclear || rows++ < PLAIN_ROWS) &&
       (at = record_split(at, end, layout->separator, &record));) {
    Span text = field >= 0 && field < record.count ? record.fields[field].text : (Span){"", 0};
    if (!date_needs_order(text)) continue;
    unclear++;
    DateOrder order = date_only_order(text);
    if (order != DATES_UNSAID) return order;
  }
  return DATES_UNSAID;
}

bool is_block_heading(Span field, int field_count, Span *column) {
  *column = (Span){field.bytes, field.length - 1};
  return field_count == 1 && field.length > 1 && field.bytes[field.length - 1] == ':';
}

static bool starts_with_block(const Sample *sample) {
  const char *at = sample->start + strspn(sample->start, " \t\r\n");
  size_t digits = strspn(at, "0123456789");
  return digits && at[digits] == ':' && at[digits + 1 + strspn(at + digits + 1, " \t\r,")] == '\n';
}

static Status read_matrix_market(const char *path, Sample *sample, const char *banner, Layout *layout) {
  char format[16] = "", type[16] = "", symmetry[16] = "";
  sscanf(banner, "%*s %*s %15s %15s %15s", format, type, symmetry);
  layout->is_matrix_market = true;
  layout->is_symmetric = strcasecmp(symmetry, "symmetric") == 0;
  if (strcasecmp(format, "coordinate") != 0 || strcasecmp(type, "complex") == 0 ||
      (!layout->is_symmetric && strcasecmp(symmetry, "general") != 0))
    return failure_at_line(path, line_at(sample->head.bytes, banner),
                           REFUSE("only real coordinate matrices are read, general or symmetric"));
  if (strcasecmp(type, "pattern") == 0) layout->fields[ROLE_VALUE] = ABSENT;
  for (sample->start = banner;
       *sample->start && strchr("%\r\n", sample->start[strspn(sample->start, " \t")]);)
    sample->start = strchr(sample->start, '\n') + 1;
  sample_take(sample, ' ');
  double sizes[3];
  bool found = sample->count && sample->rows->filled == LENGTH(sizes);
  for (int i = 0; found && i < LENGTH(sizes); i++)
    found = !number_parse(row_cell(sample->rows, i), false, &sizes[i]) && sizes[i] >= 0 && sizes[i] < 0x1p62;
  if (!found) return REFUSE("%s: the line with the rows, columns and entries is missing", path);
  layout->shape[0] = (int64_t)sizes[0];
  layout->shape[1] = (int64_t)sizes[1];
  layout->declared_count = (int64_t)sizes[2];
  layout->data_offset = sample->rows->end - sample->head.bytes;
  return NULL;
}

// Wherever among the titles it is, as the line of sizes would otherwise pass for a rating.
static const char *find_banner(Span head) {
  static const char banner[] = "%%MatrixMarket";
  const char *at = head.bytes;
  for (int line = 0; line < TITLE_ROWS && at < head.bytes + head.length; line++, at = strchr(at, '\n') + 1) {
    const char *found = memchr(at, '%', strcspn(at, "\n"));
    if (found && strncasecmp(found, banner, strlen(banner)) == 0) return found;
  }
  return NULL;
}

Status layout_detect(const char *path, Span head, const TripleOptions *options, Layout *layout) {
  SCOPED Arena scratch = {0};
  Sample sample;
  *layout = (Layout){.separator = ' ', .fields = {0, 1, 2, ABSENT}};
  TRY(sample_open(&sample, &scratch, head, options->separator));
  const char *banner = find_banner(head);
  if (banner) return read_matrix_market(path, &sample, banner, layout);
  sample_skip_comments(&sample);
  if (starts_with_block(&sample)) {
    *layout = (Layout){',', {0, ABSENT, 1, 2}, .data_offset = sample.start - head.bytes, .in_blocks = true};
  } else {
    sample_take_columns(&sample, options->values == VALUES_REQUIRED ? 3 : 2);
    layout->separator = sample.separator;
    TRY(find_columns(path, &sample, options, layout));
    if (layout->fields[ROLE_ROW] == ABSENT || layout->fields[ROLE_COLUMN] == ABSENT)
      return REFUSE("--columns needs at least the %s's and the %s's column",
                    role_word(options->topic, ROLE_ROW), role_word(options->topic, ROLE_COLUMN));
  }
  bool needs_order = options->times != TIMES_IGNORED && options->date_order == DATES_UNSAID;
  layout->date_order = needs_order ? find_date_order(head, layout) : options->date_order;
  return NULL;
}
