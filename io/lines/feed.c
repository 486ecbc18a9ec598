#include "io/lines/feed.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "core/utf8.h"
#include "io/lines/json_lines.h"
#include "io/spool.h"

enum { LEAST_FILL = 64 << 10 };

Feed feed_make(const CorpusFiles *list, CorpusFormat format, FeedPart *parts, int64_t part_count) {
  Feed feed = {list, format, parts, part_count, .newlines = part_count ? FEED_MARGIN : 2 * FEED_MARGIN};
  if (part_count && !format.field) {
    int64_t behind = smaller(FEED_MARGIN, parts->begin - list->files[parts->file].start);
    parts->begin -= behind;
    feed.newlines -= behind;
  }
  return feed;
}

void feed_close(Feed *feed) {
  if (feed->is_open && feed->descriptor >= 0) close(feed->descriptor);
  stream_close(&feed->stream);
  feed->is_open = false;
}

static const char *name_of(const Feed *feed, const FeedPart *part) {
  return corpus_file_name(feed->list->paths[part->file]);
}

// Moves the offset on to the start of a line.
static Status align(const Feed *feed, const FeedPart *part, int64_t *offset) {
  const CorpusFile *file = &feed->list->files[part->file];
  for (bool found = *offset == file->start; !found && *offset < file->size;) {
    char bytes[16 << 10];
    int64_t count = smaller(sizeof bytes, file->size - *offset);
    TRY(file_read_at(feed->descriptor, name_of(feed, part), bytes, *offset - 1, count));
    const char *newline = memchr(bytes, '\n', count);
    found = newline != NULL;
    *offset += found ? newline - bytes : count;
  }
  return NULL;
}

static Status open_stream(Feed *feed, FeedPart *part, bool is_plain) {
  if (is_plain) {
    TRY(align(feed, part, &part->begin));
    TRY(align(feed, part, &part->end));
    if (lseek(feed->descriptor, part->begin, SEEK_SET) < 0)
      return FAIL("%s: %s", name_of(feed, part), strerror(errno));
  } else {
    part->end = INT64_MAX;
  }
  Stream *stream = &feed->stream;
  int descriptor = feed->descriptor;
  feed->descriptor = -1;
  TRY(stream_open(stream, name_of(feed, part), descriptor, feed->format.encoding));
  stream->skips_invalid = feed->format.skip_invalid;
  TRY(stream_fill(stream, BYTE_ORDER_MARK_BYTES));
  if (stream->length >= BYTE_ORDER_MARK_BYTES &&
      memcmp(stream->bytes, BYTE_ORDER_MARK, BYTE_ORDER_MARK_BYTES) == 0)
    memset(stream->bytes, ' ', BYTE_ORDER_MARK_BYTES);
  return NULL;
}

static Status open_part(Feed *feed, FeedPart *part) {
  const CorpusFile *file = &feed->list->files[part->file];
  TRY(corpus_file_open(feed->list->paths[part->file], &feed->descriptor));
  feed->is_open = true;
  feed->taken = feed->ready = 0;
  feed->is_cut = file->access == FILE_PLAIN && !feed->format.field && part->end < file->size;
  if (file->access != FILE_PLAIN || feed->format.field)
    TRY(open_stream(feed, part, file->access == FILE_PLAIN));
  if (feed->is_cut) part->end += FEED_MARGIN;
  part->position = feed->position;
  feed->offset = part->begin;
  return NULL;
}

static void close_part(Feed *feed, const FeedPart *part) {
  feed_close(feed);
  feed->newlines = feed->is_cut                       ? part->end - feed->offset
                   : feed->reached < feed->part_count ? 1
                                                      : 1 + FEED_MARGIN;
}

// Makes more of the stream ready, unless the part has ended.
static Status refill(Feed *feed, const FeedPart *part, int64_t wanted) {
  Stream *stream = &feed->stream;
  stream_drop(stream, feed->taken);
  feed->taken = feed->ready = 0;
  if (feed->offset >= part->end) return NULL;
  for (wanted = larger(wanted, LEAST_FILL); !feed->ready; wanted *= 2) {
    TRY(stream_fill(stream, wanted));
    const char *newline = memrchr(stream->bytes, '\n', stream->length);
    feed->ready = !feed->format.field ? stream->length : newline ? newline + 1 - stream->bytes : 0;
    if (stream->ended) break;
  }
  if (!feed->format.field) return NULL;
  if (feed->ready > part->end - feed->offset)
    feed->ready = (char *)rawmemchr(stream->bytes + (part->end - feed->offset) - 1, '\n') + 1 - stream->bytes;
  JsonLines source = {feed->format.field, feed->format.skip_invalid, stream->path, feed->offset};
  return json_lines_extract(&source, stream->bytes, feed->ready);
}

static Status read_part(Feed *feed, const FeedPart *part, char *bytes, int64_t wanted, int64_t *got) {
  if (feed->stream.file) {
    if (feed->taken == feed->ready) TRY(refill(feed, part, wanted));
    *got = smaller(wanted, feed->ready - feed->taken);
    memcpy(bytes, feed->stream.bytes + feed->taken, *got);
    feed->taken += *got;
  } else {
    *got = smaller(wanted, smaller(part->end, feed->list->files[part->file].size) - feed->offset);
    TRY(file_read_at(feed->descriptor, name_of(feed, part), bytes, feed->offset, *got));
  }
  feed->offset += *got;
  if (*got == 0) close_part(feed, part);
  return NULL;
}

Status feed_read(Feed *feed, char *bytes, int64_t wanted, int64_t *got) {
  for (*got = 0; *got < wanted;) {
    int64_t count = smaller(feed->newlines, wanted - *got);
    memset(bytes + *got, '\n', count);
    feed->newlines -= count;
    if (!count && !feed->is_open && feed->reached == feed->part_count) break;
    if (!count && !feed->is_open) TRY(open_part(feed, &feed->parts[feed->reached++]));
    if (!count) TRY(read_part(feed, &feed->parts[feed->reached - 1], bytes + *got, wanted - *got, &count));
    *got += count;
    feed->position += count;
  }
  return NULL;
}
