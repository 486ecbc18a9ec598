// Sorted runs of row sums.
//
// A run is a record for each row that is not empty: the row, a length, and for each entry the step from the
// last column and the sum, each in as few bytes as it needs.
#pragma once

#include "text/collector.h"
#include "text/shelves.h"

// Bytes that grow at their end. A number's worth may be read beyond it.
typedef struct {
  char *bytes;
  int64_t length, room;
  Arena memory;
} Buffer;

// Makes room for `more` bytes, and may move the rest.
Status buffer_reserve(Buffer *buffer, int64_t more);
void buffer_free(Buffer *buffer);

typedef struct {
  int32_t row;
  uint32_t bytes;  // Of the entries that follow.
} RecordHeader;

static inline RecordHeader record_header(const char *record) {
  RecordHeader header;
  memcpy(&header, record, sizeof header);
  return header;
}

static inline int64_t record_length(const char *record) {
  return (int64_t)sizeof(RecordHeader) + record_header(record).bytes;
}

Status records_append(Buffer *records, const RowSums *rows);
void record_add(Accumulator accumulator, const char *record);

typedef struct {
  Extent records;    // That have not been merged yet.
  int64_t next_row;  // None is of a row before it.
} Run;

// Moves the run's records of rows before `end_row` to the buffer.
Status run_take(Shelves *shelves, Run *run, int32_t end_row, Buffer *records);
