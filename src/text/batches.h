// Brings a rank's kept tokens to its device a batch at a time, and sums each batch's rows piece by piece.
// A pair belongs to the batch that holds its later word.
#pragma once

#include "text/collector.h"
#include "text/scan.h"

typedef struct {
  Job *job;
  KeptTokens *kept;  // Is used up.
  Occurrences occurrences;
  int64_t read, total;  // Tokens of the spool.
  int32_t next_row;     // Of this batch.

  int width;
  int64_t room, piece_room, chunk;
  int64_t round;    // The next to begin.
  int32_t *tails;   // By rank and round: the last `width` tokens.
  int32_t *recent;  // The last `width` tokens so far.
  int32_t *raw, *filtered, *starts;
  int64_t *part_starts;
  RowSums piece;  // On a GPU.
  Arena host, device;
} Batches;

// Collective. `shape` gives the words, the window's reach, its weights on the host and the collector.
Status batches_open(Batches *batches, Job *job, KeptTokens *kept, Occurrences shape, int64_t batch_tokens,
                    int64_t piece_room);
void batches_close(Batches *batches);
#define SCOPED_BATCHES __attribute__((cleanup(batches_close)))

Status batches_load(Batches *batches);
// Sums the batch's next rows, `piece_room` entries at most, into `rows` on the host.
Status batches_sum(Batches *batches, RowSums *rows);
