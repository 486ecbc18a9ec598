#include "io/lines/corpus.h"

#include <string.h>

#include "io/lines/json_lines.h"

enum { MARGINS = 2 * FEED_MARGIN };

static bool is_dealt(const Corpus *corpus, int64_t index) {
  const CorpusFile *file = &corpus->list->files[index];
  // A stream that holds more than about a rank's share would keep the others waiting.
  bool is_large =
      file->access == FILE_STREAM && 2 * file->size > corpus->list->expected_bytes / corpus->comm->size;
  return corpus->comm->size > 1 && (file->access == FILE_PIPE || is_large);
}

// One more than its bytes, so that an empty file has an owner too.
static int64_t extent_of(const Corpus *corpus, int64_t index) {
  const CorpusFile *file = &corpus->list->files[index];
  return is_dealt(corpus, index) ? 0 : file->size - file->start + 1;
}

static void find_own_parts(Corpus *corpus) {
  const CorpusFiles *list = corpus->list;
  int64_t total = 0;
  for (int64_t i = 0; i < list->count; i++) total += extent_of(corpus, i);
  int64_t first = share_start(total, corpus->comm->size, corpus->comm->rank);
  int64_t end = share_start(total, corpus->comm->size, corpus->comm->rank + 1);
  for (int64_t i = 0, at = 0; i < list->count; at += extent_of(corpus, i++)) {
    const CorpusFile *file = &list->files[i];
    int64_t middle = at + extent_of(corpus, i) / 2;
    FeedPart part = {i, file->start + larger(0, first - at), smaller(file->size, file->start + end - at), 0};
    if (file->access != FILE_PLAIN) part = (FeedPart){.file = i};
    bool is_own = file->access == FILE_PLAIN ? part.begin < part.end : middle >= first && middle < end;
    if (is_own && !is_dealt(corpus, i)) corpus->own_parts[corpus->own_count++] = part;
  }
}

// A batch starts with the margins that the one before ended with.
static Status read_ahead(void *context) {
  Corpus *corpus = context;
  CorpusBatch *batch = &corpus->ahead;
  char *buffer = corpus->buffers[batch->bytes == corpus->buffers[0] + FEED_MARGIN];
  if (batch->bytes)
    memcpy(buffer, batch->bytes + batch->count - FEED_MARGIN, MARGINS);
  else
    TRY(feed_read(&corpus->feed, buffer, MARGINS, &batch->count));
  batch->bytes = buffer + FEED_MARGIN;
  batch->position = corpus->feed.position - FEED_MARGIN;
  return feed_read(&corpus->feed, buffer + MARGINS, corpus->batch_bytes, &batch->count);
}

static Status start_feed(Corpus *corpus, FeedPart *parts, int64_t count) {
  corpus->feed = feed_make(corpus->list, corpus->format, parts, count);
  corpus->feed_ended = false;
  corpus->ahead = (CorpusBatch){0};
  return worker_start(&corpus->reader, read_ahead, corpus);
}

Status corpus_open(Corpus *corpus, Comm *comm, const CorpusFiles *list, CorpusFormat format,
                   int64_t batch_bytes) {
  *corpus = (Corpus){comm, list, format, batch_bytes, .dealt_part = {.file = -1}};
  corpus->own_parts = NEW(&corpus->memory, FeedPart, list->count);
  for (int i = 0; i < LENGTH(corpus->buffers); i++)
    corpus->buffers[i] = NEW(&corpus->memory, char, batch_bytes + MARGINS);
  corpus->dealt = NEW(&corpus->memory, char, comm->size > 1 ? batch_bytes + MARGINS : 0);
  TRY(arena_status(&corpus->memory));
  find_own_parts(corpus);
  return start_feed(corpus, corpus->own_parts, corpus->own_count);
}

void corpus_close(Corpus *corpus) {
  worker_close(&corpus->reader);
  feed_close(&corpus->feed);
  arena_free(&corpus->memory);
}

static Status take(Corpus *corpus, CorpusBatch *batch) {
  TRY(worker_wait(&corpus->reader));
  *batch = corpus->ahead;
  if (corpus->feed_ended) batch->count = 0;
  corpus->feed_ended = batch->count < corpus->batch_bytes;
  return corpus->feed_ended ? NULL : worker_start(&corpus->reader, read_ahead, corpus);
}

static int64_t next_dealt_file(const Corpus *corpus) {
  int64_t file = corpus->dealt_part.file + 1;
  while (file < corpus->list->count && !is_dealt(corpus, file)) file++;
  return file;
}

static Status deal(Corpus *corpus, CorpusBatch *batch) {
  Comm *comm = corpus->comm;
  if (corpus->feed_ended) corpus->dealt_part = (FeedPart){.file = next_dealt_file(corpus)};
  if (corpus->feed_ended && comm->rank == 0) TRY(start_feed(corpus, &corpus->dealt_part, 1));
  corpus->round++;
  for (int rank = 0; rank < comm->size; rank++) {
    CorpusBatch piece = {0};
    if (comm->rank == 0) TRY(take(corpus, &piece));
    int64_t about[2] = {piece.count, piece.position};
    TRY(comm_broadcast(comm, about, sizeof about));
    corpus->feed_ended = about[0] < corpus->batch_bytes;
    Message sent = {rank, piece.bytes ? (char *)piece.bytes - FEED_MARGIN : NULL, about[0] + MARGINS};
    TRY(comm_exchange(comm, &sent, comm->rank == 0, &(Message){0, corpus->dealt, sent.count},
                      comm->rank == rank));
    if (comm->rank == rank)
      *batch = (CorpusBatch){corpus->dealt + FEED_MARGIN, about[0], corpus->round, about[1],
                             corpus->dealt_part.file};
  }
  return NULL;
}

Status corpus_next(Corpus *corpus, CorpusBatch *batch) {
  TRY(corpus->round == 0 && !corpus->feed_ended ? take(corpus, batch) : deal(corpus, batch));
  corpus->ended = corpus->feed_ended && next_dealt_file(corpus) == corpus->list->count;
  return NULL;
}

Status corpus_refuse_invalid(Corpus *corpus, const CorpusBatch *batch, int64_t at) {
  status_free(worker_wait(&corpus->reader));
  int64_t position = batch->position + at;
  FeedPart part = {.file = batch->dealt_file, .position = FEED_MARGIN};
  // A part that has not been reached has no position yet.
  for (int64_t i = 0; batch->round == 0 && i < corpus->own_count; i++)
    if (i == 0 || (corpus->own_parts[i].position > 0 && corpus->own_parts[i].position <= position))
      part = corpus->own_parts[i];
  return refuse_invalid_text(corpus_file_name(corpus->list->paths[part.file]),
                             part.begin + position - part.position);
}
