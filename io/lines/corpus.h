// Shares a corpus among the ranks, in batches that are read one ahead and may end at any byte.
//
// Each rank first reads its own byte range of all the files laid end to end. Pipes, and streams that are too
// large for one rank, follow: rank 0 reads them and deals every rank one batch at a time.
#pragma once

#include "core/worker.h"
#include "io/lines/feed.h"

typedef struct {
  int64_t part, offset;
} CorpusPlace;

typedef struct {
  const char *bytes;  // With FEED_MARGIN bytes of the surrounding text on both sides.
  int64_t count;      // May be 0.
  bool continues;     // Its text follows that of this rank's last batch.
  CorpusPlace start;
  int64_t position;  // In the feed.
  int64_t lines;     // If it starts in a pipe, which cannot be read again: that pipe's lines before it.
} CorpusBatch;

// What is left to read.
typedef struct {
  FeedPart *parts;
  int64_t part_count;
  FeedMark *marks;
  int64_t mark_count;
} CorpusRest;

typedef struct {
  Comm *comm;
  const CorpusFiles *list;
  CorpusFormat format;
  int64_t batch_bytes;
  CorpusRest given;

  FeedPart *parts;  // This rank's own, and then those that are dealt.
  int64_t own_count, part_count;
  CorpusPlace next;  // Where the next batch starts.
  int64_t lines;     // Before that place, in a pipe.
  FeedMark mark;     // For that place.
  Feed feed;
  Worker reader;
  char *buffers[2], *dealt;
  int turn;
  CorpusBatch ahead;  // What the reader fills.
  Arena memory;
} Corpus;

// Starts reading `rest`, which has to last, or with NULL the whole corpus. The arguments have to be the same
// on all ranks.
Status corpus_open(Corpus *corpus, Comm *comm, const CorpusFiles *list, CorpusFormat format,
                   int64_t batch_bytes, const CorpusRest *rest);
void corpus_close(Corpus *corpus);
#define SCOPED_CORPUS __attribute__((cleanup(corpus_close)))

static inline bool corpus_has_own(const Corpus *corpus) { return corpus->next.part < corpus->own_count; }
static inline bool corpus_has_more(const Corpus *corpus) { return corpus->next.part < corpus->part_count; }

// Collective once this rank's own batches are over. The batch's bytes last until the next call.
Status corpus_next(Corpus *corpus, CorpusBatch *batch);

// This rank's share of what no batch has held so far.
Status corpus_rest(const Corpus *corpus, Arena *arena, CorpusRest *rest);

// Names the file and line of the byte that follows `before`, the start of the text of any batch so far.
Status corpus_refuse_invalid(Corpus *corpus, const CorpusBatch *batch, Span before);
