// Brings a rank's kept tokens to its device a batch at a time, and sums each batch's rows piece by piece.
// A pair belongs to the batch that holds its later word.
#pragma once

#include "text/collector.h"
#include "text/tasks.h"

typedef struct {
  Job *job;
  Occurrences occurrences;
  int64_t read, total;  // Tokens.
  int32_t next_row;     // Of this batch.

  Tasks tasks;
  // Where this batch starts and ends: a task, and a byte of its shelf.
  struct {
    int64_t task, offset;
  } first, next;
  int64_t room, piece_room, chunk;
  int32_t *recent;  // The last words so far, as many as the window is wide.
  int32_t *raw, *filtered, *starts;
  int64_t *part_starts;
  RowSums piece;  // On a GPU.
  Arena host, device;
} Batches;

// Collective. `shape` gives the words, the window's reach, its weights on the host and the collector.
Status batches_open(Batches *batches, Job *job, KeptTokens *kept, Occurrences shape, int64_t batch_tokens,
                    int64_t piece_room);
void batches_close(Batches *batches);

// While tokens are left to read.
Status batches_load(Batches *batches);
// Sums the batch's next rows before `end_row`, `piece_room` entries at most, into `rows` on the host.
Status batches_sum(Batches *batches, int32_t end_row, RowSums *rows);

// Lists what has not been summed.
Status batches_left(const Batches *batches, Arena *arena, Task **left, int64_t *count);
