#include "io/lines/layout.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <utf8proc.h>

#include "io/lines/fields.h"
#include "io/lines/numbers.h"

enum { SAMPLE_RECORDS = 200, KEY_BYTES = 64, KEYS_PER_ROLE = 24 };

// Header names, in lower case and without punctuation or a final "id".
static const char *const ROLE_KEYS[ROLES][KEYS_PER_ROLE] = {
    {"user", "u", "username", "customer", "cust", "visitor", "reviewer", "member", "person", "client", "row"},
    {"item", "i", "movie", "film", "product", "artist", "song", "track", "book", "isbn", "asin", "place",
     "business", "anime", "game", "article", "sku", "col", "column"},
    {"rating", "ratings", "bookrating", "score", "value", "stars", "overall", "weight", "count", "plays",
     "playcount", "clicks", "quantity"},
    {"time", "timestamp", "ts", "date", "datetime", "unixtime", "unixreviewtime", "createdat"}};

typedef struct {
  const char *at, *end;
  int separator;
  const char *start;  // Of `record`.
  Record record;
} Cursor;

static bool is_number(Span text) { return !number_parse(text, true, &(double){0}); }

// Moves to the next record that is not blank. A record with a bad quote is left to the parser.
static bool advance(Cursor *cursor) {
  while (cursor->at && cursor->at < cursor->end) {
    cursor->start = cursor->at;
    cursor->at = record_split(cursor->at, cursor->end, cursor->separator, &cursor->record);
    if (cursor->at && cursor->record.count) return true;
  }
  return false;
}

static Span cell(const Record *record, int index) {
  return index >= 0 && index < record->count ? record->fields[index].text : (Span){"", 0};
}

// "#12" may be an identifier, but "# 12" is a comment.
static const char *skip_comments(const char *at, const char *end) {
  while (at < end && ((strchr("#%", at[0]) && strchr(" #%\r\n", at[1])) || at[0] == '\r' || at[0] == '\n'))
    at = (const char *)memchr(at, '\n', end - at) + 1;
  return at;
}

// The right separator gives most records enough fields, and leaves numbers standing alone.
static int best_separator(const char *at, const char *end, int needed) {
  static const int candidates[] = {'\t', SEPARATOR_DOUBLE_COLON, ';', ',', '|', ' '};
  int best = candidates[0];
  double best_score = 0;
  for (int i = 0; i < LENGTH(candidates); i++) {
    Cursor cursor = {.at = at, .end = end, .separator = candidates[i]};
    int records = 0, score = 0;
    for (; records < SAMPLE_RECORDS && advance(&cursor); records++) {
      bool has_number = false;
      for (int field = 0; field < cursor.record.count; field++)
        has_number |= is_number(cell(&cursor.record, field));
      if (cursor.record.count > 1) score += 1 + 2 * (cursor.record.count >= needed) + has_number;
    }
    // Spaces occur in any text, so they have to win clearly.
    double mean = (double)score / (records ? records : 1) - (candidates[i] == ' ' && best_score >= 3 ? 1 : 0);
    if (mean > best_score) best = candidates[i];
    if (mean > best_score) best_score = mean;
  }
  return best;
}

static int role_of(Span name) {
  char key[KEY_BYTES] = "";
  size_t length = 0;
  for (size_t i = 0; i < name.length && length < KEY_BYTES - 1; i++)
    if (!ispunct((unsigned char)name.bytes[i]) && name.bytes[i] != ' ')
      key[length++] = (char)tolower((unsigned char)name.bytes[i]);
  if (length > 2 && strcmp(key + length - 2, "id") == 0) key[length - 2] = '\0';
  for (int role = 0; role < ROLES; role++)
    for (int i = 0; i < KEYS_PER_ROLE && ROLE_KEYS[role][i]; i++)
      if (strcmp(key, ROLE_KEYS[role][i]) == 0) return role;
  return ABSENT;
}

static bool is_taken(const int fields[ROLES], int field) {
  for (int role = 0; role < ROLES; role++)
    if (fields[role] == field) return true;
  return false;
}

// Returns how many roles the record names. The others take the remaining columns in order.
static int read_header(const Record *record, int fields[ROLES]) {
  int named = 0;
  for (int role = 0; role < ROLES; role++) fields[role] = ABSENT;
  for (int field = 0; field < record->count; field++) {
    int role = role_of(cell(record, field));
    if (role == ABSENT || fields[role] != ABSENT) continue;
    fields[role] = field;
    named++;
  }
  // A data frame's index is a first column without a name.
  int next = record->count > 2 && cell(record, 0).length == 0;
  for (int role = 0; role < ROLES; role++) {
    while (is_taken(fields, next)) next++;
    if (fields[role] == ABSENT) fields[role] = next;
  }
  return named;
}

// Finds the columns that --columns lists. Returns the first name that `header` lacks, if any.
static Span find_listed(const char *list, const Record *header, int fields[ROLES]) {
  for (int role = 0; role < ROLES; role++) {
    Span name = {list, strcspn(list, ",")};
    list += name.length + (list[name.length] == ',');
    fields[role] = name.length && strspn(name.bytes, "0123456789") == name.length
                       ? (int)smaller(FIELD_LIMIT + 1, strtol(name.bytes, NULL, 10)) - 1
                       : ABSENT;
    for (int field = header->count - 1; field >= 0 && name.length && !is_number(name); field--) {
      Span text = cell(header, field);
      if (text.length == name.length && strncasecmp(text.bytes, name.bytes, name.length) == 0)
        fields[role] = field;
    }
    if (name.length && fields[role] == ABSENT) return name;
  }
  return (Span){0};
}

// Whether two cells are the same but for their digits, as U17 and U4021 are.
static bool same_shape(Span a, Span b) {
  size_t i = 0, j = 0;
  bool has_digits = false;
  while (i < a.length && j < b.length) {
    if (isdigit((unsigned char)a.bytes[i]) && isdigit((unsigned char)b.bytes[j])) {
      has_digits = true;
      while (i < a.length && isdigit((unsigned char)a.bytes[i])) i++;
      while (j < b.length && isdigit((unsigned char)b.bytes[j])) j++;
    } else if (a.bytes[i++] != b.bytes[j++]) {
      return false;
    }
  }
  return has_digits && i == a.length && j == b.length;
}

static bool is_missing_value(Span text) {
  static const char *const words[] = {"nan",      "-nan",      "inf", "-inf", "+inf",
                                      "infinity", "-infinity", "na",  "n/a",  "null"};
  for (int i = 0; i < LENGTH(words); i++)
    if (text.length == strlen(words[i]) && strncasecmp(text.bytes, words[i], text.length) == 0) return true;
  return false;
}

// In any script.
static bool starts_with_digit(Span text) {
  utf8proc_int32_t first = 0;
  return utf8proc_iterate((const utf8proc_uint8_t *)text.bytes, (utf8proc_ssize_t)text.length, &first) > 0 &&
         utf8proc_category(first) == UTF8PROC_CATEGORY_ND;
}

// Tells the first line of data, even a bad one, from a title or a header: a bad line must be reported.
static bool is_data(const Cursor *cursor, const int fields[ROLES], ValueNeed need) {
  const Record *record = &cursor->record;
  Span value = cell(record, fields[ROLE_VALUE]);
  Span ids[2] = {cell(record, fields[ROLE_ROW]), cell(record, fields[ROLE_COLUMN])};
  if (is_number(ids[0]) || is_number(value) || starts_with_digit(value) || is_missing_value(value))
    return true;
  Cursor below = *cursor;
  int seen = 0, numbers[ROLES] = {0};
  for (; seen < SAMPLE_RECORDS && advance(&below); seen++)
    for (int role = ROLE_ROW; role <= ROLE_VALUE; role++) {
      Span other = cell(&below.record, fields[role]);
      numbers[role] += is_number(other);
      if (role == ROLE_VALUE || !other.length) continue;
      if (spans_equal(ids[role], other) && !is_number(other)) return true;
      if (same_shape(ids[role], other) && (role == ROLE_ROW || value.length)) return true;
    }
  // Without ratings, only a word at the top of a column of numbers shows a header.
  bool tops_numbers = false;
  for (int role = ROLE_ROW; role <= ROLE_VALUE; role++) {
    Span top = cell(record, fields[role]);
    tops_numbers |= top.length && !is_number(top) && numbers[role] > 0 && numbers[role] >= seen - seen / 10;
  }
  return need != VALUES_REQUIRED && !tops_numbers && ids[1].length;
}

// R writes its row numbers as a first column, and leaves that out of the header.
static bool has_row_numbers(Cursor cursor, int header_width) {
  int seen = 0;
  for (double number = 0; seen < SAMPLE_RECORDS && advance(&cursor); seen++)
    if (cursor.record.count != header_width + 1 || number_parse(cell(&cursor.record, 0), true, &number) ||
        number != seen + 1 || *cursor.start != '"')
      return false;
  return seen > 0;
}

// A header that names its columns, wherever above the data it is.
static bool find_named_header(Cursor *cursor, const char *listed, int fields[ROLES]) {
  for (int i = 0, width = 0, alike = 0; i < SAMPLE_RECORDS && advance(cursor); i++) {
    const Record *record = &cursor->record;
    // The third record of one width is within a table, whatever words it holds.
    alike = record->count == width ? alike + 1 : 0;
    width = record->count;
    if (alike >= 2 && width > 1 && !listed) break;
    bool has_number = false;
    for (int field = 0; field < record->count; field++) has_number |= is_number(cell(record, field));
    if (listed ? !find_listed(listed, record, fields).bytes
               : !has_number && read_header(record, fields) >= 2) {
      // A title such as "User item ratings" may stand above the real header.
      Cursor next = *cursor;
      int next_fields[ROLES];
      if (listed || !advance(&next) || read_header(&next.record, next_fields) < 2 ||
          is_data(&next, next_fields, VALUES_REQUIRED))
        return true;
    }
    if (!listed && record->count > 2 && is_number(cell(record, 0)) && is_number(cell(record, 2))) break;
  }
  return false;
}

static Status find_columns(const char *path, Cursor *cursor, const TripleOptions *options, Layout *layout) {
  const char *listed = options->columns;
  Cursor header = *cursor;
  header.record.count = 0;
  Span name = listed ? find_listed(listed, &header.record, layout->fields) : (Span){0};
  if ((!listed || name.bytes) && find_named_header(&header, listed, layout->fields)) {
    layout->header_width = header.record.count;
    *cursor = header;
    if (!has_row_numbers(header, layout->header_width)) return NULL;
    layout->header_width++;
    for (int role = 0; role < ROLES; role++) layout->fields[role] += layout->fields[role] != ABSENT;
    return NULL;
  }
  if (name.bytes) return REFUSE("%s: no header has all the columns of --columns %s", path, listed);
  for (int role = 0; role < ROLES && !listed; role++) layout->fields[role] = role;
  if (options->is_list) return NULL;
  Cursor next = *cursor;
  for (int i = 0; i < SAMPLE_RECORDS && advance(&next) && !is_data(&next, layout->fields, options->values);
       i++) {
    // What follows a header is data, whatever it looks like.
    Cursor below = next;
    bool is_header = next.record.count >= 3 && advance(&below) && below.record.count == next.record.count &&
                     layout->separator != ' ';
    if (!listed && next.record.count > 1) read_header(&next.record, layout->fields);
    layout->header_width = next.record.count;
    *cursor = next;
    if (is_header) break;
  }
  return NULL;
}

bool is_block_heading(Span field, int field_count, Span *column) {
  *column = (Span){field.bytes, field.length - 1};
  return field_count == 1 && field.length > 1 && field.bytes[field.length - 1] == ':';
}

static Status read_matrix_market(const char *path, Cursor *cursor, Layout *layout) {
  char format[16] = "", type[16] = "", symmetry[16] = "";
  sscanf(cursor->at, "%*s %*s %15s %15s %15s", format, type, symmetry);
  layout->is_matrix_market = true;
  layout->is_symmetric = strcasecmp(symmetry, "symmetric") == 0;
  if (strcasecmp(format, "coordinate") != 0 || strcasecmp(type, "complex") == 0 ||
      (!layout->is_symmetric && strcasecmp(symmetry, "general") != 0))
    return REFUSE("%s, line 1: only real coordinate matrices are read, general or symmetric", path);
  if (strcasecmp(type, "pattern") == 0) layout->fields[ROLE_VALUE] = ABSENT;
  while (cursor->at < cursor->end && strchr("%\r\n", *cursor->at))
    cursor->at = (const char *)memchr(cursor->at, '\n', cursor->end - cursor->at) + 1;
  double sizes[3];
  bool found = advance(cursor) && cursor->record.count == LENGTH(sizes);
  for (int i = 0; found && i < LENGTH(sizes); i++)
    found = !number_parse(cell(&cursor->record, i), false, &sizes[i]) && sizes[i] >= 0 && sizes[i] < 0x1p62;
  if (!found) return REFUSE("%s: the line with the rows, columns and entries is missing", path);
  layout->shape[0] = (int64_t)sizes[0];
  layout->shape[1] = (int64_t)sizes[1];
  layout->declared_count = (int64_t)sizes[2];
  return NULL;
}

Status layout_detect(const char *path, Span head, const TripleOptions *options, Layout *layout) {
  *layout = (Layout){.separator = ' ', .fields = {0, 1, 2, ABSENT}};
  Cursor cursor = {.at = head.bytes, .end = head.bytes + head.length, .separator = ' '};
  if (head.length >= 3 && memcmp(head.bytes, "\xef\xbb\xbf", 3) == 0) cursor.at += 3;
  if (strncasecmp(cursor.at, "%%MatrixMarket", strlen("%%MatrixMarket")) == 0) {
    TRY(read_matrix_market(path, &cursor, layout));
  } else {
    cursor.at = skip_comments(cursor.at, cursor.end);
    Cursor first = cursor;
    Span column;
    if (advance(&first) && is_block_heading(cell(&first.record, 0), first.record.count, &column) &&
        is_number(column)) {
      *layout = (Layout){.separator = ',', .fields = {0, ABSENT, 1, 2}, .in_blocks = true};
    } else {
      int needed = options->values == VALUES_REQUIRED ? 3 : 2;
      cursor.separator =
          options->separator ? options->separator : best_separator(cursor.at, cursor.end, needed);
      layout->separator = cursor.separator;
      TRY(find_columns(path, &cursor, options, layout));
      if (layout->fields[ROLE_ROW] == ABSENT || layout->fields[ROLE_COLUMN] == ABSENT)
        return REFUSE("--columns needs at least the user's and the item's column");
    }
  }
  layout->data_offset = cursor.at - head.bytes;
  return NULL;
}
