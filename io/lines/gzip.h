// Reads a file from start to end, and unpacks it if it is gzip. Unlike zlib's own reader, it can go on from
// where an earlier run has been.
#pragma once

#include "core/arena.h"

enum { GZIP_WINDOW_BYTES = 32 << 10 };

// All that unpacking needs at the start of a block.
typedef struct {
  int64_t packed, unpacked;         // Bytes before it. Both are 0 for no mark.
  uint32_t checksum, member_bytes;  // Of the member so far.
  uint32_t spare_bits, window_bytes;
  uint8_t window[GZIP_WINDOW_BYTES];
} GzipMark;

typedef struct Gzip Gzip;

// Takes over `descriptor`, even if it fails.
Status gzip_open(Arena *arena, int descriptor, Gzip **gzip);
void gzip_close(Gzip *gzip);

// These two return the cause of a failure, or NULL. `got` falls short only at the end.
const char *gzip_read(Gzip *gzip, char *bytes, int64_t wanted, int64_t *got);
// Before any reading.
const char *gzip_seek(Gzip *gzip, const GzipMark *mark);

// A recent one.
const GzipMark *gzip_mark(const Gzip *gzip);
