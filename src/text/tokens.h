// Where tokens start and end. Both depend only on the bytes nearby, so a text can be cut anywhere: a token
// belongs to the part in which it starts.
#pragma once

#include "core/utf8.h"

enum { WORD_BYTES_LIMIT = 1000, CODE_POINTS = 0x110000 };

// A table of CODE_POINTS bytes gives each character one of the first four.
typedef enum {
  KIND_GAP,
  KIND_LETTER,  // Joins the letters beside it.
  KIND_ALONE,   // Is a word by itself.
  KIND_BREAK,   // Ends a document.
  KIND_INVALID,
  KIND_TOO_LONG,
} Kind;

typedef struct {
  Kind kind;
  int length;
} Token;

PORTABLE bool is_word(Token token) { return token.kind == KIND_LETTER || token.kind == KIND_ALONE; }

PORTABLE Token character_at(const uint8_t *kinds, const uint8_t *at) {
  int32_t code = 0;
  int length = utf8_decode(at, &code);
  Token character = {length ? (Kind)kinds[code] : KIND_INVALID, length ? length : 1};
  return character;
}

// Besides words, each run of breaks and each invalid byte is a token.
PORTABLE bool starts_token(const uint8_t *kinds, const uint8_t *at) {
  if (utf8_start(at) != at) return false;
  Kind kind = character_at(kinds, at).kind;
  if (kind != KIND_LETTER && kind != KIND_BREAK) return kind != KIND_GAP;
  return character_at(kinds, utf8_start(at - 1)).kind != kind;
}

// Does not look for the end of a run that is too long, or of a run of breaks.
PORTABLE Token token_at(const uint8_t *kinds, const uint8_t *at) {
  Token token = character_at(kinds, at);
  while (token.kind == KIND_LETTER) {
    Token next = character_at(kinds, at + token.length);
    if (next.kind != KIND_LETTER) break;
    token.length += next.length;
    if (token.length > WORD_BYTES_LIMIT) token.kind = KIND_TOO_LONG;
  }
  return token;
}
