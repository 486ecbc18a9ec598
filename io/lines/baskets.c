#include "io/lines/baskets.h"

#include <omp.h>

#include "comm/partition.h"
#include "core/words.h"
#include "io/lines/basket_format.h"
#include "io/lines/fields.h"
#include "io/lines/numbers.h"
#include "io/lines/plain.h"
#include "io/lines/text.h"
#include "io/transactions/bins.h"
#include "io/transactions/grouping.h"

enum { QUOTED_BYTES = 60 };

// A table's cells are mostly short, and of few kinds. A thread remembers their codes, which spares it
// spelling and hashing their items.
enum { MEMO_BITS = 12 };

typedef struct {
  uint64_t text;
  int32_t column, code;
} Memo;

typedef struct {
  _Alignas(64) Words words;
  Memo memos[1 << MEMO_BITS];
} Codes;

typedef struct {
  Arena *arena;
  const Text *text;
  BasketFormat format;
  NameTable *items, *ids;
  int32_t *flag_codes;  // By column.
  Codes *codes;         // Each thread's, for the block at hand.
  Bundles *bundles;     // One for each block.
} Reading;

// One record on its way to codes. For pairs those are the transaction's and the item's.
typedef struct {
  const char *at, *end;
  int32_t *codes;
  Memo *memos;
  int32_t length;
  int lines;
  bool is_blank;
} Cursor;

static Status add_name(NameTable *table, Field field, int32_t *code) {
  char room[NAME_BYTES_LIMIT + 1];
  return name_table_add(table, field_unquoted(field, room, sizeof room), code);
}

// Between semicolons 2,5 is the number 2.5, and has to give the same item.
static void restore_decimal_point(char *value, size_t length) {
  char *comma = length > 2 && *value <= '9' ? memchr(value + 1, ',', length - 2) : NULL;
  if (comma && is_number((Span){value, length})) *comma = '.';
}

static Status add_setting(const Reading *reading, Span column, Field field, int32_t *code) {
  char name[2 * NAME_BYTES_LIMIT + 2], *value = mempcpy(name, column.bytes, column.length);
  *value++ = '=';
  Span text = field_unquoted(field, value, NAME_BYTES_LIMIT);
  size_t length = smaller((int64_t)text.length, NAME_BYTES_LIMIT);
  memmove(value, text.bytes, length);
  if (reading->format.separator == ';') restore_decimal_point(value, length);
  return name_table_add(reading->items, (Span){name, column.length + 1 + length}, code);
}

static inline Status recall_setting(const Reading *reading, int column, Field field, const Cursor *cursor,
                                    int32_t *code) {
  const Span name = name_span(&reading->format.header, column);
  uint64_t text = 0;
  if (field.text.length >= sizeof text || field.has_doubled_quotes ||
      cursor->end - field.text.bytes < (int)sizeof text)
    return add_setting(reading, name, field, code);
  memcpy(&text, field.text.bytes, sizeof text);
  text = text << 8 * (sizeof text - field.text.length) | field.text.length;
  Memo *memo =
      &cursor
           ->memos[((text >> 32 ^ text) + ((uint64_t)column << 3)) * 0xd6e8feb86659fd93U >> (64 - MEMO_BITS)];
  if (memo->text != text || memo->column != column) {
    TRY(add_setting(reading, name, field, code));
    *memo = (Memo){text, column, *code};
  }
  *code = memo->code;
  return NULL;
}

// For a cell that is not empty.
__attribute__((always_inline)) static inline Status add_cell(const Reading *reading, int column, Field field,
                                                             Cursor *cursor) {
  const BasketFormat *format = &reading->format;
  int32_t *next = cursor->codes + cursor->length;
  if (format->layout == LAYOUT_PAIRS) {
    if (column == format->pair_fields[0]) TRY(add_name(reading->ids, field, &cursor->codes[0]));
    if (column == format->pair_fields[1]) TRY(add_name(reading->items, field, &cursor->codes[1]));
    return NULL;
  }
  if (format->layout == LAYOUT_BASKETS) {
    cursor->length++;
    return add_name(reading->items, field, next);
  }
  if (column >= format->header.count)
    return REFUSE("the line has a cell in column %d, and there are only %d columns", column + 1,
                  format->header.count);
  Span name = name_span(&format->header, column);
  if (!name.length) return NULL;
  if (format->layout == LAYOUT_TABLE) {
    cursor->length++;
    return recall_setting(reading, column, field, cursor, next);
  }
  Flag flag = flag_parse(field.text);
  if (flag == FLAG_NEITHER)
    return REFUSE("\"%.*s\" under \"%s\" is not 0, 1, True or False; --columns picks the columns to read",
                  (int)smaller(QUOTED_BYTES, (int64_t)field.text.length), field.text.bytes, name.bytes);
  *next = reading->flag_codes[column];
  cursor->length += flag;
  return NULL;
}

static Status check_record(const BasketFormat *format, int width, Cursor *cursor) {
  if (cursor->is_blank) return NULL;
  if (width < format->header.count)
    return REFUSE("the line is short: it has %d cell%s, and there are %d columns", width,
                  width == 1 ? "" : "s", format->header.count);
  if (format->layout != LAYOUT_PAIRS) return NULL;
  cursor->length = 2;
  for (int i = 0; i < 2; i++)
    if (cursor->codes[i] < 0)
      return REFUSE("the %s in field %d is missing", i ? "item" : "transaction", format->pair_fields[i] + 1);
  return NULL;
}

// Most baskets are small whole numbers. Takes those at the start of the record, and says if they end it.
static bool read_numbers(NameTable *items, int separator, Cursor *cursor) {
  enum { DIGITS = 7 };
  const char *at = cursor->at;
  int32_t *codes = cursor->codes;
  bool ended = false;
  // Eight bytes at a time, as the number of digits cannot be predicted.
  for (uint64_t word = 0; !ended && cursor->end - at >= (int)sizeof word;) {
    memcpy(&word, at, sizeof word);
    word ^= 0x3030303030303030;
    uint64_t others = (word | (word + 0x0606060606060606)) & 0xf0f0f0f0f0f0f0f0;
    int digits = __builtin_ctzll(others | 1ULL << 63) / 8;
    ended = at[digits] == '\n';
    if (digits == 0 || (*at == '0' && digits > 1) || (!ended && at[digits] != separator)) {
      ended = *at == '\n';
      at += ended;
      break;
    }
    word <<= 8 * (DIGITS + 1 - digits);
    word = (word * 10 + (word >> 8)) & 0x00ff00ff00ff00ff;
    word = (word * 100 + (word >> 16)) & 0x0000ffff0000ffff;
    *codes++ = name_table_add_small(items, (int32_t)(uint32_t)(word * 10000 + (word >> 32)));
    at += digits + 1;
  }
  cursor->at = at;
  cursor->length = (int32_t)(codes - cursor->codes);
  cursor->is_blank = cursor->length == 0;
  return ended;
}

__attribute__((always_inline)) static inline Status read_record(const Reading *reading, bool is_basket,
                                                                Cursor *cursor) {
  const BasketFormat *format = &reading->format;
  if (is_basket && read_numbers(reading->items, format->separator, cursor)) return NULL;
  if (!is_basket && starts_with_line(cursor->at, cursor->end, format->header_line)) {
    cursor->at += format->header_line.length;
    cursor->lines = (int)newlines_in(format->header_line);
    return NULL;
  }
  if (format->layout == LAYOUT_PAIRS) cursor->codes[0] = cursor->codes[1] = -1;
  for (int column = 0;; column++) {
    Field field;
    const char *after = field_read(cursor->at, cursor->end, format->separator, &field, &cursor->lines);
    if (!after) return REFUSE("a quote is not closed");
    cursor->at = after;
    if (field.text.length) {
      cursor->is_blank = false;
      TRY(add_cell(reading, column, field, cursor));
    }
    if (*cursor->at++ == '\n') return check_record(format, column + 1, cursor);
    cursor->at += separator_bytes(format->separator) - 1;
  }
}

__attribute__((always_inline)) static inline Status read_records(Reading *reading, bool are_baskets,
                                                                 int64_t index, Span bytes) {
  const Block *block = &reading->text->blocks[index];
  Codes *own = &reading->codes[omp_get_thread_num()];
  Words *words = &own->words;
  // A cell that is not empty takes two bytes with its separator.
  int32_t *codes = words_reserve(words, (int64_t)bytes.length / 2 + block->lines + 3), count = 0;
  if (!codes) return arena_status(&words->memory);
  int64_t used = 0, line = block->first_line;
  for (const char *at = bytes.bytes, *end = at + bytes.length; at < end;) {
    Cursor cursor = {at, end, codes + used, own->memos, .lines = 1, .is_blank = true};
    Status status = read_record(reading, are_baskets, &cursor);
    if (status) return failure_at_line(reading->text->path, line, status);
    count += !cursor.is_blank;
    used += cursor.length;
    if (!cursor.is_blank && reading->format.layout != LAYOUT_PAIRS) codes[used++] = BASKET_END;
    line += cursor.lines;
    at = cursor.at;
  }
  return bundles_put(reading->bundles, index, codes, used, count);
}

// Baskets get a loop of their own, which the checks of a table's lines do not slow.
static Status read_block(void *context, int64_t index, Span bytes) {
  Reading *reading = context;
  return reading->format.layout == LAYOUT_BASKETS ? read_records(reading, true, index, bytes)
                                                  : read_records(reading, false, index, bytes);
}

static Status read_batch(Reading *reading) {
  TRY(bundles_extend(reading->bundles, reading->text->block_count));
  return text_visit(reading->text, read_block, reading);
}

static Status read_text(Comm *comm, const char *path, const TransactionOptions *options, Reading *reading) {
  SCOPED Arena scratch = {0};
  SCOPED_TEXT Text text = {0};
  const Names *header = &reading->format.header;
  TRY(text_open(&text, comm, path, options->encoding));
  TRY(basket_format_detect(reading->arena, text.path, text.head, options, &reading->format));
  reading->codes = NEW(&scratch, Codes, omp_get_max_threads());
  reading->flag_codes = NEW(&scratch, int32_t, header->count);
  TRY(arena_status(&scratch));
  for (int32_t i = 0; i < header->count && options->layout == LAYOUT_FLAGS; i++)
    if (*name_text(header, i))
      TRY(name_table_add(reading->items, name_span(header, i), &reading->flag_codes[i]));
  // Small pieces of a stream reach every rank, but mix the order of the transactions.
  if (text.is_stream && comm->size > 1 && !options->wants_ids)
    text.batch_bytes = (int64_t)TEXT_HEAD_BYTES * omp_get_max_threads();
  text_begin(&text, reading->format.data_offset, reading->format.separator);
  reading->text = &text;
  Status status = NULL;
  while (!status && !text.ended)
    if (!(status = text_next_batch(&text))) status = read_batch(reading);
  reading->text = NULL;
  for (int i = 0; i < omp_get_max_threads(); i++) words_free(&reading->codes[i].words);
  return status;
}

// `keeper` owns the numbers.
static Status number_names(Comm *comm, NameTable *table, Arena *arena, Names *names, Arena *keeper,
                           const int32_t **by_code) {
  TRY(partition_unite_names(comm, table));
  return name_table_list(table, arena, names, keeper, (int32_t **)by_code);
}

static Status read_pairs(Comm *comm, const char *path, const TransactionOptions *options, Reading reading,
                         Transactions *transactions) {
  SCOPED Arena scratch = {0};
  SCOPED_TABLE NameTable *ids = NULL;
  SCOPED_BUNDLES Bundles bundles = {0};
  TRY(name_table_create(&ids));
  TRY(bundles_open(&bundles, options->allowance));
  reading.ids = ids;
  reading.bundles = &bundles;
  TRY(read_text(comm, path, options, &reading));
  const int32_t *ids_by_code = NULL, *items_by_code = NULL;
  TRY(number_names(comm, ids, reading.arena, &transactions->ids, &scratch, &ids_by_code));
  TRY(number_names(comm, reading.items, reading.arena, &transactions->names, &scratch, &items_by_code));
  int64_t most = bundles_words(&bundles) / 2;
  TRY(comm_reduce_integers(comm, &most, 1, COMM_MAX));
  Pile pile = {&scratch, .depot = options->depot && most > options->depot->room ? options->depot : NULL};
  TRY(grouping_pile_pairs(&bundles, ids_by_code, items_by_code, &pile));
  bundles_close(&bundles);
  return grouping_add_pile(comm, &pile, transactions);
}

Status baskets_read(Comm *comm, Arena *arena, const char *path, const TransactionOptions *options,
                    Transactions *transactions) {
  SCOPED_TABLE NameTable *items = NULL;
  TRY(name_table_create(&items));
  Reading reading = {arena, .items = items, .bundles = &transactions->bundles};
  if (options->layout == LAYOUT_PAIRS) return read_pairs(comm, path, options, reading, transactions);
  TRY(read_text(comm, path, options, &reading));
  TRY(number_names(comm, items, arena, &transactions->names, arena, &transactions->by_code));
  return options->bins > 1 ? bins_apply(comm, arena, path, &reading.format, options->bins, transactions)
                           : NULL;
}
