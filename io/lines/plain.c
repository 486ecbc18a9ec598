#include "io/lines/plain.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "core/utf8.h"
#include "io/lines/fields.h"

const char *input_name(const char *path) { return strcmp(path, "-") == 0 ? "standard input" : path; }

Status input_open(const char *path, int *descriptor) {
  *descriptor = strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
  return *descriptor < 0 ? REFUSE("%s: %s", input_name(path), strerror(errno)) : NULL;
}

const char *encoding_to_convert(const char *name) {
  return name && strcasecmp(name, "UTF-8") != 0 && strcasecmp(name, "UTF8") != 0 ? name : NULL;
}

Status input_stream(Stream *stream, const char *path, Encoding encoding) {
  int descriptor = -1;
  TRY(input_open(path, &descriptor));
  TRY(stream_open(stream, input_name(path), descriptor, encoding_to_convert(encoding.name)));
  stream->option = encoding.option;
  return NULL;
}

Status input_load(Stream *stream, const char *path, Encoding encoding, Span *text) {
  TRY(input_stream(stream, path, encoding));
  for (int64_t wanted = 1 << 20; !stream->ended; wanted *= 2) TRY(stream_fill(stream, wanted));
  *text = without_byte_order_mark((Span){stream->bytes, (size_t)stream->length});
  return check_utf8(stream->path, *text, encoding.option);
}

Status input_line_at(const char *path, const char *encoding, int64_t offset, int64_t *line) {
  __attribute__((cleanup(stream_close))) Stream stream = {0};
  TRY(input_stream(&stream, path, (Encoding){encoding, ENCODING_OPTION}));
  do {
    offset -= stream.length;
    if (stream.length) stream_drop(&stream, stream.length);
    TRY(stream_fill(&stream, 1));
  } while (offset >= stream.length && !stream.ended);
  *line = stream_line_at(&stream, smaller(offset, stream.length));
  return NULL;
}

Span without_byte_order_mark(Span text) {
  if (text.length < BYTE_ORDER_MARK_BYTES || memcmp(text.bytes, BYTE_ORDER_MARK, BYTE_ORDER_MARK_BYTES) != 0)
    return text;
  return (Span){text.bytes + BYTE_ORDER_MARK_BYTES, text.length - BYTE_ORDER_MARK_BYTES};
}

Status check_utf8(const char *path, Span text, const char *option) {
  size_t valid = utf8_valid_bytes(text);
  return valid < text.length ? refuse_encoding(path, line_at(text.bytes, text.bytes + valid), option) : NULL;
}

Status check_line_ends(const char *path, Span text) {
  const char *end = text.bytes + text.length, *first = memchr(text.bytes, '\r', text.length);
  if (!first || first + 1 == end || memchr(first, '\n', smaller(3, end - first)) || newlines_in(text) > 1)
    return NULL;
  return REFUSE("%s, line 1: lines end in a bare carriage return; save the file with LF or CRLF", path);
}

Status refuse_encoding(const char *path, int64_t line, const char *option) {
  return REFUSE("%s, line %lld: this is not UTF-8 text; name its encoding, such as %s UTF-16 or %s latin1",
                path, (long long)line, option, option);
}

Status failure_at_line(const char *path, int64_t line, Status cause) {
  return status_first(failure(cause->exit_code, "%s, line %lld: %s", path, (long long)line, cause->message),
                      cause);
}

int64_t line_at(const char *start, const char *at) {
  return 1 + newlines_in((Span){start, (size_t)(at - start)});
}
