// Sorted runs of row sums, and their merging across runs and ranks.
//
// A run is a record for each row that is not empty: the row, a length, and for each entry the step from the
// last column and the sum, in seven bits to a byte. The runs of a level share one spool, and LEVEL_RUNS of
// them merge into one run of the next level. So however many runs there are, few files are open.
#pragma once

#include "comm/comm.h"
#include "io/spool.h"
#include "text/collector.h"

enum { LEVEL_RUNS = 64, RUN_LEVELS = 8 };

// Grows, and loses its bytes when it does.
typedef struct {
  char *bytes;
  int64_t room;
  Arena memory;
} Scratch;

typedef struct {
  int64_t offset, end;  // What has not been merged yet.
  int32_t next_row;     // No record is left of a row before it.
} Run;

typedef struct {
  Spool spool;
  Run runs[LEVEL_RUNS];
  int count;
  int32_t words;
  int64_t *row_bytes;  // Over all runs.
  Scratch places, records;
  Arena memory;
} Level;

Level level_make(const char *folder, int64_t memory_bytes, int32_t words);
// Leaves the level empty, and ready for use.
void level_clear(Level *level);

// Adds the next rows to the run that is being written.
Status level_append(Level *level, const RowSums *rows);
void level_end_run(Level *level);

typedef struct {
  Comm *comm;
  Level *levels;
  int level_count;
  const Collector *collector;
  int64_t room, share;
  int32_t next_row;
  int64_t *row_bytes;  // Over all levels and ranks.
  Scratch sent, received, links;
  Arena memory;
} Merge;

// These are collective. `room` is the entries that a step may give.
Status merge_open(Merge *merge, Comm *comm, Level *levels, int level_count, const Collector *collector,
                  int64_t room);
// Gives rank 0 the next rows, rank 1 those after them, and so on, until `next_row` is past the last.
Status merge_step(Merge *merge, RowSums *rows);
void merge_close(Merge *merge);
#define SCOPED_MERGE __attribute__((cleanup(merge_close)))
