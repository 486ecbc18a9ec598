#include "io/lines/feed.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "core/utf8.h"
#include "io/depot/scratch.h"
#include "io/lines/fields.h"
#include "io/lines/json_lines.h"

enum { LEAST_FILL = 64 << 10, JSON_LINE_LIMIT = 256 << 20 };

static int64_t bytes_behind(const Feed *feed, const FeedPart *part) {
  return smaller(FEED_MARGIN, part->begin - feed->list->files[part->file].start);
}

void feed_open(Feed *feed, const CorpusFiles *list, CorpusFormat format, FeedPart *parts,
               int64_t part_count) {
  *feed = (Feed){list, format, parts, .part_count = part_count};
  feed->newlines = FEED_MARGIN - bytes_behind(feed, parts);
}

void feed_close(Feed *feed) {
  if (feed->is_open && feed->descriptor >= 0) close(feed->descriptor);
  stream_close(&feed->stream);
  feed->is_open = false;
}

static const char *name_of(const Feed *feed, const FeedPart *part) {
  return input_name(feed->list->paths[part->file]);
}

// The gzip reader is ahead of the feed, so a mark waits until the feed has passed it.
static void advance_marks(Feed *feed, const FeedPart *part) {
  const Stream *stream = &feed->stream;
  const GzipMark *newest = gzip_mark(stream->file);
  FeedMark *next = &feed->next_mark;
  if (stream->converter) return;
  if (next->offset && next->offset + 2 * FEED_MARGIN <= feed->offset) {
    feed->mark = *next;
    next->offset = next->gzip.unpacked = 0;
  }
  if (!next->gzip.unpacked && newest->unpacked) *next = (FeedMark){part->file, .gzip = *newest};
  if (next->gzip.unpacked && !next->offset && next->gzip.unpacked <= feed->offset) {
    next->offset = feed->offset;
    next->lines = stream_line_at(stream, 0) - 1;
  }
}

static Status refuse_at(const Feed *feed, const FeedPart *part, int64_t at, Status cause) {
  int64_t line = stream_line_at(&feed->stream, at);
  // A plain file's stream may have begun anywhere.
  if (feed->list->files[part->file].access == FILE_PLAIN)
    status_free(input_line_at(feed->list->paths[part->file], NULL, feed->offset + at, &line));
  return failure_at_line(feed->stream.path, line, cause);
}

// Makes more of the stream ready, unless the part has ended.
static Status refill(Feed *feed, const FeedPart *part, int64_t wanted) {
  Stream *stream = &feed->stream;
  if (feed->taken) stream_drop(stream, feed->taken);
  feed->taken = feed->ready = 0;
  if (feed->offset >= feed->end) return NULL;
  advance_marks(feed, part);
  for (wanted = larger(wanted, LEAST_FILL); !feed->ready; wanted = smaller(2 * wanted, JSON_LINE_LIMIT)) {
    TRY(stream_fill(stream, wanted));
    const char *newline = memrchr(stream->bytes, '\n', stream->length);
    feed->ready = !feed->format.field ? stream->length : newline ? newline + 1 - stream->bytes : 0;
    if (stream->ended) break;
    if (!feed->ready && stream->length >= JSON_LINE_LIMIT)
      return refuse_at(
          feed, part, 0,
          REFUSE("the line is longer than %d MB; --field needs one record on each", JSON_LINE_LIMIT >> 20));
  }
  if (!feed->format.field) return NULL;
  if (feed->ready > feed->end - feed->offset)
    feed->ready = (char *)rawmemchr(stream->bytes + (feed->end - feed->offset) - 1, '\n') + 1 - stream->bytes;
  int64_t at = 0;
  Status cause = json_lines_extract(&(JsonLines){feed->format.field, feed->format.skip_invalid},
                                    stream->bytes, feed->ready, &at);
  if (!cause) return NULL;
  return refuse_at(feed, part, at, cause);
}

// Without `bytes`, passes over them.
static Status read_stream(Feed *feed, const FeedPart *part, char *bytes, int64_t wanted, int64_t *got) {
  if (feed->taken == feed->ready) TRY(refill(feed, part, bytes ? wanted : 0));
  *got = smaller(wanted, feed->ready - feed->taken);
  if (bytes) memcpy(bytes, feed->stream.bytes + feed->taken, *got);
  feed->taken += *got;
  feed->offset += *got;
  return NULL;
}

static Status seek_line_start(Feed *feed, const FeedPart *part) {
  int64_t start = feed->list->files[part->file].start;
  for (const char *newline = NULL; !newline && feed->offset > start;) {
    char bytes[16 << 10];
    int64_t count = smaller(sizeof bytes, feed->offset - start);
    TRY(file_read_at(feed->descriptor, name_of(feed, part), bytes, feed->offset - count, count));
    newline = memrchr(bytes, '\n', count);
    feed->offset -= newline ? bytes + count - (newline + 1) : count;
  }
  return lseek(feed->descriptor, feed->offset, SEEK_SET) < 0
             ? FAIL("%s: %s", name_of(feed, part), strerror(errno))
             : NULL;
}

static Status seek_mark(Feed *feed) {
  Stream *stream = &feed->stream;
  const FeedMark *mark = &feed->mark;
  const char *fault = gzip_seek(stream->file, &mark->gzip);
  if (fault) return FAIL("%s: %s", stream->path, fault);
  TRY(stream_fill(stream, mark->offset - mark->gzip.unpacked));
  stream_drop(stream, smaller(stream->length, mark->offset - mark->gzip.unpacked));
  stream->lines = mark->lines + newlines_in((Span){stream->bytes, (size_t)stream->length});
  feed->offset = mark->offset;
  return NULL;
}

static Status blank_byte_order_mark(Stream *stream) {
  TRY(stream_fill(stream, BYTE_ORDER_MARK_BYTES));
  if (without_byte_order_mark((Span){stream->bytes, (size_t)stream->length}).bytes != stream->bytes)
    memset(stream->bytes, ' ', BYTE_ORDER_MARK_BYTES);
  return NULL;
}

// Starts as late as the file allows, and reads up to the feed's offset.
static Status open_stream(Feed *feed, const FeedPart *part, bool is_plain) {
  Stream *stream = &feed->stream;
  int64_t wanted = feed->offset;
  if (is_plain)
    TRY(seek_line_start(feed, part));
  else
    feed->offset = 0;
  int descriptor = feed->descriptor;
  feed->descriptor = -1;
  TRY(stream_open(stream, name_of(feed, part), descriptor, feed->format.encoding));
  stream->skips_invalid = feed->format.skip_invalid;
  feed->next_mark.offset = feed->next_mark.gzip.unpacked = 0;
  if (feed->mark.offset && feed->mark.file == part->file) TRY(seek_mark(feed));
  if (feed->offset == 0) TRY(blank_byte_order_mark(stream));
  for (int64_t got = 1; got && feed->offset < wanted;)
    TRY(read_stream(feed, part, NULL, wanted - feed->offset, &got));
  return NULL;
}

static Status open_part(Feed *feed, FeedPart *part) {
  const CorpusFile *file = &feed->list->files[part->file];
  bool is_plain = file->access == FILE_PLAIN;
  TRY(input_open(feed->list->paths[part->file], &feed->descriptor));
  feed->is_open = true;
  feed->taken = feed->ready = 0;
  feed->is_cut = is_plain && part->end < file->size;
  feed->offset = part->begin - bytes_behind(feed, part);
  feed->end = feed->is_cut ? part->end + FEED_MARGIN : INT64_MAX;
  part->position = feed->position + bytes_behind(feed, part);
  return is_plain && !feed->format.field ? NULL : open_stream(feed, part, is_plain);
}

static void close_part(Feed *feed) {
  feed_close(feed);
  feed->newlines = feed->is_cut                       ? feed->end - feed->offset
                   : feed->reached < feed->part_count ? 1
                                                      : 1 + FEED_MARGIN;
}

static Status read_part(Feed *feed, const FeedPart *part, char *bytes, int64_t wanted, int64_t *got) {
  wanted = smaller(wanted, feed->end - feed->offset);
  if (feed->stream.file) {
    TRY(read_stream(feed, part, bytes, wanted, got));
  } else {
    *got = smaller(wanted, feed->list->files[part->file].size - feed->offset);
    TRY(file_read_at(feed->descriptor, name_of(feed, part), bytes, feed->offset, *got));
    feed->offset += *got;
  }
  if (*got == 0) close_part(feed);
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
