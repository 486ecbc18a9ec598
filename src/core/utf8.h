// UTF-8, for the CPU and the GPU alike.
#pragma once

#include "core/basics.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
enum { BYTE_ORDER_MARK_BYTES = 3 };

PORTABLE bool utf8_continues(uint8_t byte) { return (byte & 0xc0) == 0x80; }

// The length of the character at `at`, or 0 if there is none. A NUL counts as none, as it is the sign of
// UTF-16. Reads no further than the first byte that does not continue the character.
PORTABLE int utf8_decode(const uint8_t *at, int32_t *code) {
  *code = *at;
  if (*at < 0x80) return *at != 0;
  if (*at < 0xc2 || *at > 0xf4) return 0;
  int length = *at < 0xe0 ? 2 : *at < 0xf0 ? 3 : 4;
  *code &= 0x7f >> length;
  for (int i = 1; i < length; i++) {
    if (!utf8_continues(at[i])) return 0;
    *code = *code << 6 | (at[i] & 0x3f);
  }
  int32_t lowest = length == 2 ? 0x80 : length == 3 ? 0x800 : 0x10000;
  return *code >= lowest && *code <= 0x10ffff && (*code & ~0x7ff) != 0xd800 ? length : 0;
}

// Where the character that covers `at` starts. A stray byte stands for itself.
PORTABLE const uint8_t *utf8_start(const uint8_t *at) {
  int back = 0;
  int32_t code = 0;
  while (back < 3 && utf8_continues(at[-back])) back++;
  return back > 0 && utf8_decode(at - back, &code) > back ? at - back : at;
}

// How many of the text's first bytes are valid. An ASCII byte has to follow the text.
PORTABLE size_t utf8_valid_bytes(Span text) {
  size_t at = 0;
  int32_t code = 0;
  for (int length = 1; at < text.length && length; at += length)
    length = utf8_decode((const uint8_t *)text.bytes + at, &code);
  return at;
}
