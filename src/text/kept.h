// The corpus as tokens, put aside for a second pass. A token is an int32_t: NO_WORD, DOCUMENT_END, or the
// number that the rank which read it gave to its spelling.
#pragma once

#include "text/lexicon.h"
#include "text/shelves.h"

// Tokens that follow each other in the corpus, from a place in one of its files on.
typedef struct {
  int64_t file, offset;
  Extent tokens;
} Stretch;

// What one rank has found in one run.
typedef struct {
  int64_t shelf;  // Of its tokens.
  int64_t too_long, invalid, spellings;
  // The spellings with their counts. Once there is a vocabulary, their places in it instead.
  Extent words;
} Reading;

typedef struct {
  Shelves shelves;
  // Those that all ranks know, and then this rank's new ones.
  Stretch *stretches;
  int64_t shared_count, stretch_count, stretch_room;
  Reading own, *earlier;
  int64_t earlier_count;
  int32_t *words;           // By own spelling: the place in the vocabulary, or NO_WORD.
  struct Backlog *backlog;  // See cooccur_save.
  Arena memory;
} KeptTokens;

// The shelves have to be open. Takes over what the checkpoint has, if it has anything.
Status kept_tokens_open(KeptTokens *kept);
void kept_tokens_free(KeptTokens *kept);
#define SCOPED_TOKENS __attribute__((cleanup(kept_tokens_free)))

// Starts a stretch, and adds to the last one.
Status kept_tokens_start(KeptTokens *kept, int64_t file, int64_t offset);
Status kept_tokens_append(KeptTokens *kept, const int32_t *tokens, int64_t count);

// Collective. Gives every rank all the stretches, in the corpus's order.
Status kept_tokens_share(KeptTokens *kept, Comm *comm);

// Each sets the reading's `words`.
Status kept_put_spellings(KeptTokens *kept, Reading *reading, const WordList *spellings);
Status kept_put_places(KeptTokens *kept, Reading *reading, const int32_t *places);

Status kept_get_spellings(KeptTokens *kept, Arena *arena, const Reading *reading, WordList *spellings);
// For the tokens on a shelf.
Status kept_get_places(KeptTokens *kept, Arena *arena, int64_t shelf, int32_t **places);

// The part of a CheckpointSaver, which comes after anything else is put on a shelf.
Status kept_tokens_save(KeptTokens *kept, Store *store, Arena *arena);
