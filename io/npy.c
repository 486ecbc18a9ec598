#include "io/npy.h"

#include <stdio.h>
#include <string.h>

enum { PREAMBLE_BYTES = 10, HEADER_BYTES = 128 };

Status npy_write(const Output *output, Precision precision, const void *values, int64_t rows, int64_t width) {
  char header[HEADER_BYTES + 1] = {'\x93', 'N', 'U', 'M', 'P', 'Y', 1, 0, HEADER_BYTES - PREAMBLE_BYTES, 0};
  char columns[24] = "", description[HEADER_BYTES - PREAMBLE_BYTES];
  if (width) snprintf(columns, sizeof columns, " %lld", (long long)width);
  snprintf(description, sizeof description, "{'descr': '<f%d', 'fortran_order': False, 'shape': (%lld,%s)}",
           (int)real_bytes(precision), (long long)rows, columns);
  snprintf(header + PREAMBLE_BYTES, sizeof header - PREAMBLE_BYTES, "%-*s\n", (int)sizeof description - 1,
           description);
  Writer writer = {0};
  Status status = writer_open(&writer, output);
  if (!status) status = writer_append(&writer, (Span){header, HEADER_BYTES});
  if (!status)
    status = writer_append(&writer, (Span){values, rows * larger(1, width) * real_bytes(precision)});
  return writer_close(&writer, status);
}
