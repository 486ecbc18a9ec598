// Shares a corpus among the ranks, in batches that are read one ahead and may end at any byte.
//
// In round 0 each rank reads its own byte range of all the files laid end to end. Pipes, and streams that
// are too large for one rank, follow: rank 0 reads them and deals every rank one batch in each later round.
// So the text's order is round, rank, batch.
#pragma once

#include "core/worker.h"
#include "io/lines/feed.h"

typedef struct {
  const char *bytes;  // With FEED_MARGIN bytes of the surrounding text on both sides.
  int64_t count;      // May be 0.
  int64_t round;
  int64_t position, dealt_file;  // For corpus_refuse_invalid.
} CorpusBatch;

typedef struct {
  Comm *comm;
  const CorpusFiles *list;
  CorpusFormat format;
  int64_t batch_bytes;
  bool ended;  // No batch follows.

  FeedPart *own_parts, dealt_part;
  int64_t own_count, round;
  Feed feed;
  bool feed_ended;
  Worker reader;
  char *buffers[2], *dealt;
  CorpusBatch ahead;  // What the reader fills.
  Arena memory;
} Corpus;

// Starts reading. `batch_bytes` has to be the same on all ranks.
Status corpus_open(Corpus *corpus, Comm *comm, const CorpusFiles *list, CorpusFormat format,
                   int64_t batch_bytes);
void corpus_close(Corpus *corpus);
#define SCOPED_CORPUS __attribute__((cleanup(corpus_close)))

// Every rank calls it until the corpus has ended. The batch's bytes last until the next call.
Status corpus_next(Corpus *corpus, CorpusBatch *batch);

// Names the file and offset of byte `at` of any batch so far.
Status corpus_refuse_invalid(Corpus *corpus, const CorpusBatch *batch, int64_t at);
