// Text that can only be read from start to end: gzip, a pipe, or another encoding than UTF-8.
#pragma once

#include "io/lines/gzip.h"

typedef struct {
  const char *path, *option;  // For messages: the latter names the encoding.
  Gzip *file;
  void *converter;  // NULL for UTF-8.
  Arena memory;
  char *bytes;  // What has been read and not yet dropped, as UTF-8.
  int64_t length, capacity;
  char *raw;                    // What has been read and not yet converted.
  size_t raw_length, raw_unit;  // The unit is the encoding's shortest character.
  int64_t lines;
  bool ended;
  bool skips_invalid;  // Set after opening: what the encoding does not have becomes a space.
} Stream;

// Takes over `descriptor`. `encoding` may be NULL.
Status stream_open(Stream *stream, const char *path, int descriptor, const char *encoding);
void stream_close(Stream *stream);

// Reads until the stream holds `wanted` bytes or has ended. A last line gets its newline.
Status stream_fill(Stream *stream, int64_t wanted);
void stream_drop(Stream *stream, int64_t bytes);

// The line, from 1, of byte `at` of those that the stream holds.
int64_t stream_line_at(const Stream *stream, int64_t at);
