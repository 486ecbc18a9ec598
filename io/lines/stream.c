#include "io/lines/stream.h"

#include <errno.h>
#include <iconv.h>
#include <string.h>

#include "io/lines/fields.h"
#include "io/lines/plain.h"

// No character takes more than EXPANSION times as many bytes in UTF-8.
enum { READ_BYTES = 256 << 10, EXPANSION = 4 };

// The bytes of a space. It is converted twice, as the first may bring a byte-order mark.
static size_t unit_of(const char *encoding) {
  iconv_t converter = iconv_open(encoding, "UTF-8");
  if ((intptr_t)converter == -1) return 1;
  char space = ' ', bytes[16], *out = bytes;
  for (int i = 0; i < 2; i++) {
    out = bytes;
    iconv(converter, &(char *){&space}, &(size_t){1}, &out, &(size_t){sizeof bytes});
  }
  iconv_close(converter);
  return larger(1, out - bytes);
}

Status stream_open(Stream *stream, const char *path, int descriptor, const char *encoding) {
  *stream = (Stream){.path = path, .option = ENCODING_OPTION};
  TRY(gzip_open(&stream->memory, descriptor, &stream->file));
  if (!encoding) return NULL;
  iconv_t converter = iconv_open("UTF-8", encoding);
  if ((intptr_t)converter == -1)
    return REFUSE("the encoding %s is not known; `iconv -l` lists the names", encoding);
  stream->converter = converter;
  stream->raw_unit = unit_of(encoding);
  stream->raw = NEW(&stream->memory, char, READ_BYTES);
  return arena_status(&stream->memory);
}

void stream_close(Stream *stream) {
  if (stream->file) gzip_close(stream->file);
  if (stream->converter) iconv_close(stream->converter);
  arena_free(&stream->memory);
  *stream = (Stream){0};
}

// Returns false for bytes that are not text in the encoding.
static bool convert(Stream *stream) {
  char *in = stream->raw, *out = stream->bytes + stream->length;
  size_t room = stream->capacity - stream->length;
  bool valid = false;
  while (!valid) {
    bool whole = iconv(stream->converter, &in, &stream->raw_length, &out, &room) != (size_t)-1;
    valid = whole || (errno == EINVAL && !stream->ended);
    if (valid || !stream->skips_invalid) break;
    size_t skipped = smaller((int64_t)stream->raw_unit, (int64_t)stream->raw_length);
    in += skipped;
    stream->raw_length -= skipped;
    *out++ = ' ';
    room--;
  }
  memmove(stream->raw, in, stream->raw_length);
  stream->length = out - stream->bytes;
  return valid;
}

static Status read_more(Stream *stream) {
  int64_t before = stream->length;
  char *target = stream->converter ? stream->raw + stream->raw_length : stream->bytes + stream->length;
  int64_t got = 0;
  const char *fault = gzip_read(stream->file, target, READ_BYTES - (int64_t)stream->raw_length, &got);
  stream->ended = got == 0;
  if (stream->converter) {
    stream->raw_length += got;
    if (!convert(stream) && !fault)
      return REFUSE(
          "%s, line %lld: this is not text in the encoding that %s names", stream->path,
          (long long)stream->lines + line_at(stream->bytes + before, stream->bytes + stream->length),
          stream->option);
  } else {
    stream->length += got;
  }
  stream->lines += newlines_in((Span){stream->bytes + before, (size_t)(stream->length - before)});
  if (fault) return REFUSE("%s, line %lld: %s", stream->path, (long long)stream->lines + 1, fault);
  if (stream->ended && stream->length && stream->bytes[stream->length - 1] != '\n') {
    stream->bytes[stream->length++] = '\n';
    stream->lines++;
  }
  return NULL;
}

Status stream_fill(Stream *stream, int64_t wanted) {
  int64_t needed = wanted + (int64_t)EXPANSION * READ_BYTES;
  if (needed > stream->capacity)
    stream->bytes =
        arena_resize(&stream->memory, stream->bytes, stream->length, stream->capacity = needed, 1);
  TRY(arena_status(&stream->memory));
  while (stream->length < wanted && !stream->ended) TRY(read_more(stream));
  return NULL;
}

int64_t stream_line_at(const Stream *stream, int64_t at) {
  return stream->lines + 1 - newlines_in((Span){stream->bytes + at, (size_t)(stream->length - at)});
}

void stream_drop(Stream *stream, int64_t bytes) {
  stream->length -= bytes;
  memmove(stream->bytes, stream->bytes + bytes, stream->length);
}
