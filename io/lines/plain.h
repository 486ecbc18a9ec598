// What every reader asks of its text, and how it says where the text is wrong.
#pragma once

#include "io/lines/stream.h"

// For messages.
const char *input_name(const char *path);
// "-" is standard input.
Status input_open(const char *path, int *descriptor);

// How a file is encoded, and the option by which the user says so.
typedef struct {
  const char *name;  // NULL for UTF-8.
  const char *option;
} Encoding;

#define ENCODING_OPTION "--encoding"

// NULL for any name of UTF-8, which needs no conversion.
const char *encoding_to_convert(const char *name);

// Opens a file as a stream. The caller closes it, whatever the outcome.
Status input_stream(Stream *stream, const char *path, Encoding encoding);

// Reads all of a file into a stream, and checks that it is text. `text` has no byte-order mark.
Status input_load(Stream *stream, const char *path, Encoding encoding, Span *text);

// Reads a file again, to find the line of a byte of its text.
Status input_line_at(const char *path, const char *encoding, int64_t offset, int64_t *line);

Span without_byte_order_mark(Span text);

// For the start of a file, which an ASCII byte has to follow. Both name the line.
Status check_utf8(const char *path, Span text, const char *option);
Status check_line_ends(const char *path, Span text);

Status refuse_encoding(const char *path, int64_t line, const char *option);

// Puts the place before a cause, which it frees.
Status failure_at_line(const char *path, int64_t line, Status cause);

// The line of `at`, from 1.
int64_t line_at(const char *start, const char *at);
