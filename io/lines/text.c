#include "io/lines/text.h"

#include <errno.h>
#include <fcntl.h>
#include <omp.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "comm/partition.h"
#include "io/depot/scratch.h"
#include "io/lines/fields.h"
#include "io/lines/plain.h"

enum {
  BLOCK_BYTES = 256 << 10,  // Read and parsed within a core's own cache.
  SMALLEST_BLOCK = 64,
  PIECE_BYTES = 4 << 20,
  RECORD_BYTES_LIMIT = 256 << 20,
};

// On rank 0. Leaves the size negative for a stream.
static Status open_first(Text *text, const char *path, const char *encoding) {
  bool is_input = strcmp(path, "-") == 0;
  TRY(input_open(path, &text->descriptor));
  struct stat about;
  if (fstat(text->descriptor, &about) != 0) return REFUSE("%s: %s", text->path, strerror(errno));
  if (S_ISDIR(about.st_mode)) return REFUSE("%s: this is a folder", text->path);
  char magic[2] = "";
  bool is_plain = S_ISREG(about.st_mode) && !is_input && !encoding &&
                  pread(text->descriptor, magic, sizeof magic, 0) > 0 && memcmp(magic, "\x1f\x8b", 2) != 0;
  text->size = is_plain ? about.st_size : -1;
  if (is_plain) return NULL;
  int descriptor = text->descriptor;
  text->descriptor = -1;
  TRY(stream_open(&text->stream, text->path, descriptor, encoding));
  return stream_fill(&text->stream, TEXT_HEAD_BYTES);
}

static Status read_head(Text *text) {
  int64_t length = smaller(TEXT_HEAD_BYTES, text->is_stream ? text->stream.length : text->size);
  TRY(comm_broadcast(text->comm, &length, sizeof length));
  char *head = NEW(&text->memory, char, length + 2);
  TRY(arena_status(&text->memory));
  if (text->comm->rank == 0 && text->is_stream) memcpy(head, text->stream.bytes, length);
  if (text->comm->rank == 0 && !text->is_stream)
    TRY(file_read_at(text->descriptor, text->path, head, 0, length));
  TRY(comm_broadcast(text->comm, head, length));
  // Other faults of the encoding matter only in the fields that are read.
  const char *nul = memchr(head, '\0', length), *newline = memrchr(head, '\n', length);
  if (nul && memcmp(head, "PK", 2) == 0)
    return REFUSE("%s: this is a workbook or a ZIP archive; save it as CSV, or unpack it", text->path);
  if (nul) return refuse_encoding(text->path, line_at(head, nul), ENCODING_OPTION);
  TRY(check_line_ends(text->path, (Span){head, (size_t)length}));
  if (length == TEXT_HEAD_BYTES && !newline)
    return REFUSE("%s, line 1: the line is longer than %d bytes", text->path, TEXT_HEAD_BYTES);
  if (length == TEXT_HEAD_BYTES)
    length = newline + 1 - head;
  else if (length && head[length - 1] != '\n')
    head[length++] = '\n';
  head[length] = '\0';
  text->head = (Span){head, (size_t)length};
  return NULL;
}

Status text_open(Text *text, Comm *comm, const char *path, const char *encoding) {
  *text = (Text){.comm = comm, .path = input_name(path), .descriptor = -1};
  if (comm->rank == 0) TRY(open_first(text, path, encoding_to_convert(encoding)));
  TRY(comm_broadcast(comm, &text->size, sizeof text->size));
  text->is_stream = text->size < 0;
  if (comm->rank != 0 && !text->is_stream && (text->descriptor = open(path, O_RDONLY | O_CLOEXEC)) < 0)
    return REFUSE("%s: %s; every rank has to see the file", path, strerror(errno));
  return read_head(text);
}

void text_close(Text *text) {
  if (text->comm && text->descriptor >= 0) close(text->descriptor);
  stream_close(&text->stream);
  arena_free(&text->memory);
  arena_free(&text->batch_memory);
}

void text_begin(Text *text, int64_t offset, int separator) {
  text->separator = separator;
  text->next_line = line_at(text->head.bytes, text->head.bytes + offset);
  text->offset = text->is_stream ? 0 : smaller(offset, text->size);
  if (text->stream.file) stream_drop(&text->stream, smaller(offset, text->stream.length));
}

typedef struct {
  Arena memory;
  char *bytes;
  int64_t capacity;
} Buffer;

// A stream's piece is in memory already. The end of the text gets its newline.
static Status load(const Text *text, Buffer *buffer, int64_t offset, int64_t count, Span *bytes) {
  if (text->is_stream) {
    *bytes = (Span){text->piece.bytes + offset, (size_t)count};
    return NULL;
  }
  if (!buffer->bytes || count >= buffer->capacity)
    buffer->bytes =
        arena_resize(&buffer->memory, buffer->bytes, 0, buffer->capacity = count + count / 8 + 1, 1);
  TRY(arena_status(&buffer->memory));
  TRY(file_read_at(text->descriptor, text->path, buffer->bytes, offset, count));
  if (count && offset + count == text->size && buffer->bytes[count - 1] != '\n')
    buffer->bytes[count++] = '\n';
  *bytes = (Span){buffer->bytes, (size_t)count};
  return NULL;
}

typedef Status Task(const Text *text, Buffer *buffer, int64_t index, void *context);

static Status run_tasks(const Text *text, int64_t first, int64_t end, Task *task, void *context) {
  Status earliest = NULL;
  _Atomic int64_t failed = end;
#pragma omp parallel
  {
    Buffer buffer = {0};
#pragma omp for schedule(dynamic, larger(1, smaller(16, (end - first) / omp_get_num_threads() / 16)))
    for (int64_t index = first; index < end; index++) {
      Status status = index < failed ? task(text, &buffer, index, context) : NULL;
      if (!status) continue;
#pragma omp critical
      {
        earliest = index < failed ? status_first(status, earliest) : status_first(earliest, status);
        failed = smaller(failed, index);
      }
    }
    arena_free(&buffer.memory);
  }
  return earliest;
}

// What the lines that start in one stretch of the text are like.
typedef struct {
  int64_t offset, bytes, lines;
  bool ends_in_quote[2];  // By whether it starts in one.
} Stretch;

typedef struct {
  int64_t first, end, count;
  Stretch *stretches;
} Survey;

// The first start of a line from `offset` on, or `limit` if there is none before it.
static Status find_line(const Text *text, Buffer *buffer, int64_t offset, int64_t limit, int64_t *start) {
  for (int64_t at = offset - 1, step = 256; at < limit; at += step, step = smaller(4 * step, BLOCK_BYTES)) {
    Span bytes;
    TRY(load(text, buffer, at, smaller(step, limit - at), &bytes));
    const char *newline = memchr(bytes.bytes, '\n', bytes.length);
    *start = newline ? smaller(limit, at + (newline - bytes.bytes) + 1) : limit;
    if (newline) break;
  }
  return NULL;
}

// Where there are many quotes, a few lines mostly lead to the same state from either start.
static void follow_quotes(Span bytes, int separator, bool ends_in_quote[2]) {
  enum { FEW_LINES_BYTES = 1024 };
  const char *newline = memrchr(bytes.bytes, '\n', smaller(FEW_LINES_BYTES, (int64_t)bytes.length));
  Span head = {bytes.bytes, newline ? (size_t)(newline + 1 - bytes.bytes) : 0};
  Span rest = {bytes.bytes + head.length, bytes.length - head.length};
  bool from_outside = quotes_scan(head, separator, false, NULL),
       from_inside = quotes_scan(head, separator, true, NULL);
  ends_in_quote[false] = quotes_scan(rest, separator, from_outside, NULL);
  ends_in_quote[true] =
      from_inside == from_outside ? ends_in_quote[false] : quotes_scan(rest, separator, from_inside, NULL);
}

static Status survey_stretch(const Text *text, Buffer *buffer, int64_t index, void *context) {
  const Survey *survey = context;
  int64_t first = survey->first + share_start(survey->end - survey->first, survey->count, index);
  int64_t end = survey->first + share_start(survey->end - survey->first, survey->count, index + 1);
  if (index > 0) TRY(find_line(text, buffer, first, end, &first));
  if (first < end) TRY(find_line(text, buffer, end, smaller(survey->end, end + RECORD_BYTES_LIMIT), &end));
  Span bytes;
  TRY(load(text, buffer, first, end - first, &bytes));
  survey->stretches[index] = (Stretch){first, end - first, .lines = newlines_in(bytes)};
  follow_quotes(bytes, text->separator, survey->stretches[index].ends_in_quote);
  return NULL;
}

static Status refuse_long_record(const Text *text, int64_t line) {
  return REFUSE("%s, line %lld: the record is longer than %d MB; is a quote left open?", text->path,
                (long long)line, RECORD_BYTES_LIMIT >> 20);
}

// A stretch that starts inside a quote joins the block before it.
static Status form_blocks(Text *text, const Survey *survey, int64_t first, int64_t end) {
  text->blocks = NEW(&text->batch_memory, Block, end - first);
  TRY(arena_status(&text->batch_memory));
  Block other = {0}, *block = &other;
  bool in_quote = false;
  for (int64_t i = 0; i < survey->count; i++) {
    const Stretch *stretch = &survey->stretches[i];
    if (!in_quote) {
      block = i >= first && i < end ? &text->blocks[text->block_count++] : &other;
      *block = (Block){.offset = stretch->offset, .first_line = text->next_line};
    }
    block->bytes += stretch->bytes;
    block->lines += stretch->lines;
    if (block->bytes >= RECORD_BYTES_LIMIT) return refuse_long_record(text, block->first_line);
    text->next_line += stretch->lines;
    in_quote = stretch->ends_in_quote[in_quote];
  }
  if (text->is_stream) return NULL;
  text->offset = survey->end;
  text->ended = survey->end == text->size;
  if (text->ended || !in_quote) return NULL;
  // The batch ends inside a quote, so its last block is left to the next, which may have to be longer.
  text->block_count -= block != &other;
  text->offset = block->offset;
  text->next_line = block->first_line;
  if (text->offset == survey->first) text->batch_bytes *= 2;
  return NULL;
}

// Cuts bytes `first` to `end` into blocks, which the ranks of `sharers` divide among them.
static Status cut_blocks(Text *text, Comm *sharers, int64_t first, int64_t end) {
  int64_t workers = omp_get_max_threads();
  TRY(comm_reduce_integers(sharers, &workers, 1, COMM_SUM));
  int64_t wanted = larger(divide_up(end - first, BLOCK_BYTES), workers);
  Survey survey = {first, end, smaller(wanted, divide_up(end - first, SMALLEST_BLOCK)), NULL};
  survey.stretches = NEW(&text->batch_memory, Stretch, survey.count);
  int64_t *bounds = NULL;
  TRY(bounds_even(&text->batch_memory, survey.count, sharers->size, &bounds));
  TRY(run_tasks(text, bounds[sharers->rank], bounds[sharers->rank + 1], survey_stretch, &survey));
  TRY(comm_share(sharers, survey.stretches, bounds, sizeof(Stretch)));
  return form_blocks(text, &survey, bounds[sharers->rank], bounds[sharers->rank + 1]);
}

// On rank 0: the stream's next whole records.
static Status next_piece(Text *text, Span *piece) {
  Stream *stream = &text->stream;
  int64_t usual = text->batch_bytes ? smaller(PIECE_BYTES, text->batch_bytes) : PIECE_BYTES;
  for (int64_t wanted = usual; wanted <= RECORD_BYTES_LIMIT; wanted *= 2) {
    TRY(stream_fill(stream, wanted));
    *piece = (Span){stream->bytes, (size_t)stream->length};
    if (stream->ended) return NULL;
    const char *boundary = NULL;
    quotes_scan(*piece, text->separator, false, &boundary);
    if (boundary) piece->length = boundary - stream->bytes;
    if (boundary) return NULL;
  }
  return refuse_long_record(text, stream_line_at(stream, 0));
}

static Status deal_pieces(Text *text) {
  Comm *comm = text->comm;
  int64_t first_line = 0;
  for (int rank = 0; rank < comm->size; rank++) {
    Span piece = {0};
    if (comm->rank == 0) TRY(next_piece(text, &piece));
    if (comm->rank == 0) first_line = stream_line_at(&text->stream, 0);
    TRY(comm_broadcast(comm, &first_line, sizeof first_line));
    if (comm->rank == rank) text->next_line = first_line;
    TRY(comm_pass(comm, &text->batch_memory, piece, comm->rank == 0 ? rank : COMM_NOBODY,
                  comm->rank == rank ? 0 : COMM_NOBODY, &text->piece));
    if (comm->rank == 0) stream_drop(&text->stream, (int64_t)piece.length);
  }
  text->ended = text->stream.ended;
  return comm_broadcast(comm, &text->ended, sizeof text->ended);
}

static Status cut_plain_batch(Text *text) {
  int64_t end = text->size, ranks = text->comm->size;
  if (text->batch_bytes && text->batch_bytes < (end - text->offset) / ranks) {
    Buffer buffer = {0};
    Status status = find_line(text, &buffer, text->offset + text->batch_bytes * ranks, text->size, &end);
    arena_free(&buffer.memory);
    TRY(status);
  }
  return cut_blocks(text, text->comm, text->offset, end);
}

Status text_next_batch(Text *text) {
  arena_free(&text->batch_memory);
  text->block_count = 0;
  if (!text->is_stream) return cut_plain_batch(text);
  TRY(deal_pieces(text));
  return cut_blocks(text, &(Comm){.size = 1}, 0, (int64_t)text->piece.length);
}

typedef struct {
  BlockVisitor *visit;
  void *context;
} Visit;

static Status visit_block(const Text *text, Buffer *buffer, int64_t index, void *context) {
  const Visit *visit = context;
  const Block *block = &text->blocks[index];
  Span bytes;
  TRY(load(text, buffer, block->offset, block->bytes, &bytes));
  if (newlines_in(bytes) != block->lines || (bytes.length && bytes.bytes[bytes.length - 1] != '\n'))
    return FAIL("%s: the file changed while it was being read", text->path);
  return visit->visit(visit->context, index, bytes);
}

Status text_visit(const Text *text, BlockVisitor *visit, void *context) {
  return run_tasks(text, 0, text->block_count, visit_block, &(Visit){visit, context});
}
