#include "io/arrays/npy.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAGIC_BYTES = 6, PREAMBLE_BYTES = 10, LONGEST_HEADER = 4096 };
static const char MAGIC[] = "\x93NUMPY";

void npy_header(const NpyShape *shape, char header[NPY_HEADER_BYTES + 1]) {
  const char preamble[PREAMBLE_BYTES] = {
      '\x93', 'N', 'U', 'M', 'P', 'Y', 1, 0, NPY_HEADER_BYTES - PREAMBLE_BYTES, 0};
  char columns[24] = "", description[NPY_HEADER_BYTES - PREAMBLE_BYTES];
  if (shape->dimensions == 2) snprintf(columns, sizeof columns, " %lld", (long long)shape->columns);
  snprintf(description, sizeof description, "{'descr': '<%c%d', 'fortran_order': %s, 'shape': (%lld,%s)}",
           shape->element.parts == 2 ? 'c' : 'f', shape->element.bytes * shape->element.parts,
           shape->is_fortran ? "True" : "False", (long long)shape->rows, columns);
  memcpy(header, preamble, sizeof preamble);
  snprintf(header + PREAMBLE_BYTES, sizeof description + 1, "%-*s\n", (int)sizeof description - 1,
           description);
}

bool is_npy(int descriptor) {
  char magic[MAGIC_BYTES];
  return pread(descriptor, magic, sizeof magic, 0) == sizeof magic && memcmp(magic, MAGIC, sizeof magic) == 0;
}

// The text of a member of the header's dictionary, past any opening quote. Empty if there is none.
static const char *member(const char *header, const char *key) {
  const char *at = strstr(header, key);
  return at ? at + strlen(key) + strspn(at + strlen(key), "'\": ") : "";
}

static bool read_element(const char *text, Element *element) {
  if (!*text || !strchr("<>|=", text[0]) || !text[1]) return false;
  int parts = text[1] == 'c' ? 2 : 1;
  long bytes = strtol(text + 2, NULL, 10);
  *element = (Element){(char)(parts == 2       ? 'f'
                              : text[1] == 'b' ? 'u'
                                               : text[1]),
                       (int)larger(0, smaller(bytes, 64)) / parts, parts, text[0] == '>'};
  return element_is_known(*element) && bytes % parts == 0;
}

// Returns the number of dimensions, or -1.
static int read_sizes(const char *text, int64_t sizes[2]) {
  if (*text++ != '(') return -1;
  for (int count = 0;; count++) {
    text += strspn(text, "L, ");
    if (*text == ')') return count;
    char *end = NULL;
    int64_t size = strtoll(text, &end, 10);
    if (end == text || size < 0) return -1;
    if (count < 2) sizes[count] = size;
    text = end;
  }
}

Status npy_describe(int descriptor, const char *path, NpyShape *shape, int64_t *offset) {
  unsigned char start[LONGEST_HEADER + 1] = "";
  ssize_t got = pread(descriptor, start, LONGEST_HEADER, 0);
  // From version 2 on, the header's length has four bytes.
  int length_bytes = start[MAGIC_BYTES] == 1 ? 2 : 4;
  uint32_t length = 0;
  memcpy(&length, start + MAGIC_BYTES + 2, length_bytes);
  *offset = MAGIC_BYTES + 2 + length_bytes + (int64_t)length;
  if (*offset > got) return REFUSE("%s: its .npy header is damaged", path);
  start[*offset] = '\0';
  const char *header = (const char *)start + *offset - length, *type = member(header, "descr");
  int64_t sizes[2] = {1, 1};
  char order = *member(header, "fortran_order");
  *shape = (NpyShape){.dimensions = read_sizes(member(header, "shape"), sizes), .is_fortran = order == 'T'};
  if (shape->dimensions < 0 || (order != 'T' && order != 'F'))
    return REFUSE("%s: its .npy header is damaged", path);
  if (!read_element(type, &shape->element))
    return REFUSE("%s: its type is \"%.*s\"; save it as float32, float64, complex64 or complex128", path,
                  (int)strspn(type, "<>|=0123456789OSUVMmbcfiu"), type);
  if (shape->dimensions != 1 && shape->dimensions != 2)
    return REFUSE("%s: it has %d dimensions, and is not a vector or a matrix", path, shape->dimensions);
  shape->rows = sizes[0];
  shape->columns = sizes[1];
  double bytes = (double)sizes[0] * (double)sizes[1] * shape->element.bytes * shape->element.parts;
  if (bytes > (double)(lseek(descriptor, 0, SEEK_END) - *offset))
    return REFUSE(
        "%s: the file is cut short: it does not hold the %lld × %lld numbers that its header claims", path,
        (long long)sizes[0], (long long)sizes[1]);
  return NULL;
}

Status npy_write(const Output *output, Precision precision, const void *values, int64_t rows, int64_t width) {
  char header[NPY_HEADER_BYTES + 1];
  npy_header(&(NpyShape){{'f', (int)real_bytes(precision), 1, false}, width ? 2 : 1, rows, width, false},
             header);
  return output_write(output, (Span){header, NPY_HEADER_BYTES},
                      (Span){values, rows * larger(1, width) * real_bytes(precision)});
}
