#include "text/runs.h"

// An entry starts with the lengths of its two numbers, so both are read without a branch.
enum { HEADER_BYTES = sizeof(RecordHeader), LENGTH_BITS_EACH = 3, STEP_SHIFT = 2 * LENGTH_BITS_EACH };

Status buffer_reserve(Buffer *buffer, int64_t more) {
  int64_t needed = buffer->length + more + (int64_t)sizeof(uint64_t);
  if (needed > buffer->room)
    buffer->bytes =
        arena_resize(&buffer->memory, buffer->bytes, buffer->length, buffer->room = needed + needed / 4, 1);
  return arena_status(&buffer->memory);
}

void buffer_free(Buffer *buffer) {
  arena_free(&buffer->memory);
  *buffer = (Buffer){0};
}

static int more_bytes(uint64_t number) { return (63 - __builtin_clzll(number | 1)) / 8; }

// What lies beyond `end` may be another thread's.
static char *put_number(char *to, uint64_t number, int more, const char *end) {
  if (to + sizeof number <= end)
    memcpy(to, &number, sizeof number);
  else
    for (int i = 0; i <= more; i++) to[i] = (char)(number >> 8 * i);
  return to + more + 1;
}

static uint64_t get_number(const char **from, uint64_t more) {
  uint64_t number = load_unaligned((const uint8_t *)*from) & UINT64_MAX >> (56 - 8 * more);
  *from += more + 1;
  return number;
}

static int64_t record_bytes(const RowSums *rows, int32_t index) {
  int64_t bytes = 0;
  int32_t column = 0;
  for (int64_t at = rows->offsets[index]; at < rows->offsets[index + 1]; column = rows->columns[at++])
    bytes +=
        2 + more_bytes((uint64_t)(rows->columns[at] - column) << STEP_SHIFT) + more_bytes(rows->sums[at]);
  return bytes ? HEADER_BYTES + bytes : 0;
}

static void put_record(const RowSums *rows, int32_t index, char *record, int64_t bytes) {
  char *to =
      mempcpy(record, &(RecordHeader){rows->first + index, (uint32_t)(bytes - HEADER_BYTES)}, HEADER_BYTES);
  const int32_t *columns = rows->columns;
  const uint64_t *sums = rows->sums;
  int32_t column = 0;
  for (int64_t at = rows->offsets[index], end = rows->offsets[index + 1]; at < end; column = columns[at++]) {
    uint64_t step = (uint64_t)(columns[at] - column) << STEP_SHIFT, sum = sums[at];
    int step_more = more_bytes(step), sum_more = more_bytes(sum);
    to = put_number(to, step | sum_more << LENGTH_BITS_EACH | step_more, step_more, record + bytes);
    to = put_number(to, sum, sum_more, record + bytes);
  }
}

void record_add(Accumulator accumulator, const char *record) {
  const uint64_t mask = (1 << LENGTH_BITS_EACH) - 1;
  uint32_t column = 0;
  for (const char *at = record + HEADER_BYTES, *end = record + record_length(record); at < end;) {
    uint64_t lengths = (uint8_t)*at;
    column += (uint32_t)(get_number(&at, lengths & mask) >> STEP_SHIFT);
    accumulate(&accumulator, column, get_number(&at, lengths >> LENGTH_BITS_EACH & mask));
  }
}

Status records_append(Buffer *records, const RowSums *rows) {
  enum { PARALLEL_ENTRIES = 1 << 16 };
  SCOPED Arena scratch = {0};
  int64_t *places = NEW(&scratch, int64_t, rows->rows + 1), count = rows->offsets[rows->rows];
  TRY(arena_status(&scratch));
#pragma omp parallel for schedule(dynamic, rows_per_task(rows)) if (count > PARALLEL_ENTRIES)
  for (int32_t i = 0; i < rows->rows; i++) places[i + 1] = record_bytes(rows, i);
  for (int32_t i = 0; i < rows->rows; i++) places[i + 1] += places[i];
  TRY(buffer_reserve(records, places[rows->rows]));
#pragma omp parallel for schedule(dynamic, rows_per_task(rows)) if (count > PARALLEL_ENTRIES)
  for (int32_t i = 0; i < rows->rows; i++)
    if (places[i + 1] > places[i])
      put_record(rows, i, records->bytes + records->length + places[i], places[i + 1] - places[i]);
  records->length += places[rows->rows];
  return NULL;
}

// The records' length is not known, so it reads in growing steps.
Status run_take(Shelves *shelves, Run *run, int32_t end_row, Buffer *records) {
  enum { FIRST_STEP = 1 << 10, LAST_STEP = 2 << 20 };
  const int64_t start = records->length, most = run->records.end - run->records.offset;
  int64_t whole = 0, read = 0;
  for (int64_t step = FIRST_STEP; run->next_row < end_row && read < most;
       step = smaller(2 * step, LAST_STEP)) {
    int64_t count = smaller(most, larger(read, whole) + step) - read;
    TRY(buffer_reserve(records, count));
    char *to = records->bytes + start;
    TRY(shelves_read(shelves, run->records.shelf, to + read, run->records.offset + read, count));
    records->length = start + (read += count);
    while (whole + HEADER_BYTES <= read && (run->next_row = record_header(to + whole).row) < end_row)
      whole += record_length(to + whole);
  }
  run->records.offset += whole;
  records->length = start + whole;
  return NULL;
}
