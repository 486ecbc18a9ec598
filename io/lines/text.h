// Shares a text file among ranks and threads, as blocks of whole records.
//
// Of a plain file's batch each rank reads its own byte range. A stream is read by rank 0, which deals a
// piece to every rank for each batch. Either way the file's order is batch, rank, block.
#pragma once

#include "comm/comm.h"
#include "io/lines/stream.h"

// The most that a layout is judged by, and so the longest header.
enum { TEXT_HEAD_BYTES = 256 << 10 };

typedef struct {
  int64_t offset, bytes;
  int64_t first_line, lines;
} Block;

typedef struct {
  Comm *comm;
  const char *path;  // For messages.
  Span head;         // The file's first whole lines, and after them a NUL.
  Block *blocks;     // This rank's part of the batch.
  int64_t block_count;
  bool ended;  // No batch follows.
  // About how much of a batch each rank gets, alike on all. With 0, a plain file is one batch.
  int64_t batch_bytes;

  bool is_stream;
  int descriptor, separator;
  int64_t offset, size, next_line;
  Stream stream;
  Span piece;
  Arena memory, batch_memory;
} Text;

// Collective. `path` may be "-" for standard input, and `encoding` NULL for UTF-8.
Status text_open(Text *text, Comm *comm, const char *path, const char *encoding);
void text_close(Text *text);
#define SCOPED_TEXT __attribute__((cleanup(text_close)))

// The records start `offset` bytes into the head.
void text_begin(Text *text, int64_t offset, int separator);

// Collective.
Status text_next_batch(Text *text);

// Calls `visit` for each block of the batch, on all threads. Returns the earliest block's failure.
typedef Status BlockVisitor(void *context, int64_t index, Span bytes);
Status text_visit(const Text *text, BlockVisitor *visit, void *context);
