#include "io/lines/corpus.h"

#include <string.h>

#include "io/lines/fields.h"
#include "io/lines/json_lines.h"

enum { MARGINS = 2 * FEED_MARGIN };

static const CorpusFile *file_of(const Corpus *corpus, const FeedPart *part) {
  return &corpus->list->files[part->file];
}

static bool is_dealt(const Corpus *corpus, const FeedPart *part) {
  const CorpusFile *file = file_of(corpus, part);
  // A stream that holds more than about a rank's share would keep the others waiting.
  bool is_large =
      file->access == FILE_STREAM && 2 * file->size > corpus->list->expected_bytes / corpus->comm->size;
  return corpus->comm->size > 1 && (file->access == FILE_PIPE || is_large);
}

// One more than its bytes, so that an empty part has an owner too.
static int64_t extent_of(const Corpus *corpus, const FeedPart *part) {
  const CorpusFile *file = file_of(corpus, part);
  if (is_dealt(corpus, part)) return 0;
  return (file->access == FILE_PLAIN ? part->end - part->begin : file->size) + 1;
}

static void find_parts(Corpus *corpus) {
  const FeedPart *all = corpus->given.parts, *last = all + corpus->given.part_count;
  int64_t total = 0, at = 0;
  for (const FeedPart *part = all; part < last; part++) total += extent_of(corpus, part);
  int64_t first = share_start(total, corpus->comm->size, corpus->comm->rank);
  int64_t end = share_start(total, corpus->comm->size, corpus->comm->rank + 1);
  for (const FeedPart *part = all; part < last; at += extent_of(corpus, part++)) {
    int64_t middle = at + extent_of(corpus, part) / 2;
    bool is_divisible = file_of(corpus, part)->access == FILE_PLAIN && part->begin < part->end;
    FeedPart own = {part->file, part->begin, .end = part->end};
    if (is_divisible) own.begin += larger(0, first - at);
    if (is_divisible) own.end = smaller(part->end, part->begin + end - at);
    bool is_own = is_divisible ? own.begin < own.end : middle >= first && middle < end;
    if (is_own && !is_dealt(corpus, part)) corpus->parts[corpus->own_count++] = own;
  }
  corpus->part_count = corpus->own_count;
  for (const FeedPart *part = all; part < last; part++)
    if (is_dealt(corpus, part)) corpus->parts[corpus->part_count++] = *part;
}

// Whether the next part goes on where this one ends, so that one feed can read both.
static bool is_joined(const Corpus *corpus, int64_t index) {
  const FeedPart *part = &corpus->parts[index], *next = part + 1;
  return index + 1 < corpus->own_count && next->file == part->file + 1 &&
         part->end == file_of(corpus, part)->size && next->begin == file_of(corpus, next)->start;
}

// A batch starts with the margins that the one before ended with.
static Status read_ahead(void *context) {
  Corpus *corpus = context;
  CorpusBatch *batch = &corpus->ahead;
  char *buffer = corpus->buffers[corpus->turn = !corpus->turn];
  batch->continues = batch->bytes;
  if (batch->continues)
    memcpy(buffer, batch->bytes + batch->count - FEED_MARGIN, MARGINS);
  else
    TRY(feed_read(&corpus->feed, buffer, MARGINS, &batch->count));
  batch->bytes = buffer + FEED_MARGIN;
  batch->position = corpus->feed.position - FEED_MARGIN;
  return feed_read(&corpus->feed, buffer + MARGINS, corpus->batch_bytes, &batch->count);
}

static const FeedMark *given_mark(const Corpus *corpus, int64_t file) {
  for (int64_t i = 0; i < corpus->given.mark_count; i++)
    if (corpus->given.marks[i].file == file) return &corpus->given.marks[i];
  return NULL;
}

static Status go_to_part(Corpus *corpus, int64_t first) {
  corpus->next = (CorpusPlace){first, first < corpus->part_count ? corpus->parts[first].begin : 0};
  if (first >= (corpus->comm->rank == 0 ? corpus->part_count : corpus->own_count)) return NULL;
  int64_t count = 1;
  while (is_joined(corpus, first + count - 1)) count++;
  feed_open(&corpus->feed, corpus->list, corpus->format, corpus->parts + first, count);
  const FeedMark *mark = given_mark(corpus, corpus->parts[first].file);
  if (mark) corpus->feed.mark = *mark;
  corpus->ahead = (CorpusBatch){0};
  return worker_start(&corpus->reader, read_ahead, corpus);
}

Status corpus_open(Corpus *corpus, Comm *comm, const CorpusFiles *list, CorpusFormat format,
                   int64_t batch_bytes, const CorpusRest *rest) {
  *corpus = (Corpus){comm, list, format, .batch_bytes = batch_bytes};
  corpus->given =
      rest ? *rest : (CorpusRest){NEW(&corpus->memory, FeedPart, list->count), .part_count = list->count};
  corpus->parts = NEW(&corpus->memory, FeedPart, corpus->given.part_count);
  for (int i = 0; i < LENGTH(corpus->buffers); i++)
    corpus->buffers[i] = NEW(&corpus->memory, char, batch_bytes + MARGINS);
  corpus->dealt = NEW(&corpus->memory, char, comm->size > 1 ? batch_bytes + MARGINS : 0);
  TRY(arena_status(&corpus->memory));
  for (int64_t i = 0; !rest && i < list->count; i++)
    corpus->given.parts[i] = (FeedPart){i, list->files[i].start, .end = list->files[i].size};
  find_parts(corpus);
  return go_to_part(corpus, 0);
}

void corpus_close(Corpus *corpus) {
  worker_close(&corpus->reader);
  feed_close(&corpus->feed);
  arena_free(&corpus->memory);
}

// While the reader is idle. A part that has not been reached has no position yet.
static CorpusPlace place_in(const Corpus *corpus, const CorpusBatch *batch, int64_t at) {
  CorpusPlace place = {batch->start.part, batch->start.offset + at};
  int64_t position = batch->position + at;
  for (const FeedPart *next = &corpus->parts[place.part + 1];
       is_joined(corpus, place.part) && next->position > 0 && next->position <= position; next++)
    place = (CorpusPlace){place.part + 1, next->begin + position - next->position};
  return place;
}

static bool is_piped(const Corpus *corpus, CorpusPlace place) {
  return file_of(corpus, &corpus->parts[place.part])->access == FILE_PIPE;
}

// The lines of a pipe before `place`, where the batch's first bytes end.
static int64_t lines_before(const CorpusBatch *batch, Span bytes, CorpusPlace place) {
  if (place.part == batch->start.part) return batch->lines + newlines_in(bytes);
  return newlines_in((Span){bytes.bytes + bytes.length - place.offset, (size_t)place.offset});
}

static Status take(Corpus *corpus, CorpusBatch *batch) {
  TRY(worker_wait(&corpus->reader));
  *batch = corpus->ahead;
  batch->start = corpus->next;
  batch->lines = batch->start.offset ? corpus->lines : 0;
  if (batch->count < corpus->batch_bytes)
    return go_to_part(corpus, corpus->feed.parts + corpus->feed.part_count - corpus->parts);
  corpus->next = place_in(corpus, batch, batch->count);
  if (is_piped(corpus, corpus->next))
    corpus->lines = lines_before(batch, (Span){batch->bytes, (size_t)batch->count}, corpus->next);
  corpus->mark = corpus->feed.mark;
  return worker_start(&corpus->reader, read_ahead, corpus);
}

static Status deal(Corpus *corpus, CorpusBatch *batch) {
  Comm *comm = corpus->comm;
  *batch = (CorpusBatch){corpus->dealt + FEED_MARGIN, .start = corpus->next};
  for (int rank = 0; rank < comm->size && corpus_has_more(corpus); rank++) {
    CorpusBatch piece = {.start = corpus->next};
    if (comm->rank == 0) TRY(take(corpus, &piece));
    int64_t about[] = {piece.count, corpus->next.part - corpus->own_count, corpus->next.offset, piece.lines};
    TRY(comm_broadcast(comm, about, sizeof about));
    corpus->next = (CorpusPlace){corpus->own_count + about[1], about[2]};
    Message sent = {rank, piece.bytes ? (char *)piece.bytes - FEED_MARGIN : NULL, about[0] + MARGINS};
    TRY(comm_exchange(comm, &sent, comm->rank == 0, &(Message){0, corpus->dealt, sent.count},
                      comm->rank == rank));
    if (comm->rank == rank)
      *batch = (CorpusBatch){batch->bytes, about[0], .start = piece.start, .lines = about[3]};
  }
  return NULL;
}

Status corpus_next(Corpus *corpus, CorpusBatch *batch) {
  return (corpus_has_own(corpus) ? take : deal)(corpus, batch);
}

Status corpus_rest(const Corpus *corpus, Arena *arena, CorpusRest *rest) {
  int64_t first = corpus->next.part, end = corpus->comm->rank == 0 ? corpus->part_count : corpus->own_count;
  *rest = (CorpusRest){NEW(arena, FeedPart, larger(0, end - first)),
                       .marks = NEW(arena, FeedMark, corpus->given.mark_count + 1)};
  TRY(arena_status(arena));
  for (const FeedPart *part = corpus->parts + first; part < corpus->parts + end; part++) {
    int64_t begin = rest->part_count ? part->begin : corpus->next.offset;
    if (file_of(corpus, part)->access == FILE_PLAIN) begin = smaller(begin, part->end);
    rest->parts[rest->part_count++] = (FeedPart){part->file, begin, .end = part->end};
    const FeedMark *mark = corpus->mark.offset && corpus->mark.file == part->file
                               ? &corpus->mark
                               : given_mark(corpus, part->file);
    if (mark) rest->marks[rest->mark_count++] = *mark;
  }
  return NULL;
}

Status corpus_refuse_invalid(Corpus *corpus, const CorpusBatch *batch, Span before) {
  status_free(worker_wait(&corpus->reader));
  CorpusPlace place = place_in(corpus, batch, (int64_t)before.length);
  const char *path = corpus->list->paths[corpus->parts[place.part].file];
  int64_t line = 1;
  if (is_piped(corpus, place))
    line += lines_before(batch, before, place);
  else
    TRY(input_line_at(path, corpus->format.encoding, place.offset, &line));
  return failure_at_line(input_name(path), line, refuse_invalid_text());
}
