// Reads parts of a corpus's files as one text, with a newline after each file. FEED_MARGIN bytes of what
// surrounds the parts come before and after them: the file's own where a part cuts it, otherwise newlines.
#pragma once

#include "io/lines/corpus_files.h"
#include "io/lines/stream.h"

enum { FEED_MARGIN = 1024 };

typedef struct {
  const char *encoding;  // NULL for UTF-8.
  const char *field;     // NULL, or the member of JSON Lines that holds the text.
  bool skip_invalid;
} CorpusFormat;

// Offsets count the bytes of a file's text: unpacked, and in UTF-8.
typedef struct {
  int64_t file;
  int64_t begin, end;  // Only a plain file can be left before its end.
  int64_t position;    // Where `begin` lies in the feed, once the part has been reached.
} FeedPart;

// Spares a part of a gzip file the unpacking of all that comes before.
typedef struct {
  int64_t file;
  int64_t offset, lines;  // Where reading can start: at `gzip` or later, and in JSON Lines with a line.
  GzipMark gzip;
} FeedMark;

typedef struct {
  const CorpusFiles *list;
  CorpusFormat format;
  FeedPart *parts;
  int64_t part_count, reached;
  int64_t position;  // Of the next byte.
  int64_t newlines;  // That are due before anything else.
  // The part that is being read.
  bool is_open, is_cut;
  int descriptor;
  Stream stream;
  int64_t offset, end;
  int64_t taken, ready;  // Of the stream's bytes.
  // Serves a part that begins in the last FEED_MARGIN bytes so far, or later. The caller may set it at first.
  FeedMark mark;
  FeedMark next_mark;
} Feed;

// Only the first part may begin within its file, and only the last may end there. The feed keeps `parts`, and
// sets their positions.
void feed_open(Feed *feed, const CorpusFiles *list, CorpusFormat format, FeedPart *parts, int64_t part_count);
void feed_close(Feed *feed);

// Gives fewer bytes than wanted only at the end.
Status feed_read(Feed *feed, char *bytes, int64_t wanted, int64_t *got);
