// The kernels of the text family. Pointers are device buffers.
#pragma once

#include "core/backend.h"
#include "text/tokens.h"
#include "text/word_table.h"

// A token is a word's number, NO_WORD, or the end of a document.
enum { DOCUMENT_END = -1 };

typedef struct {
  uint64_t tokens;
  uint64_t too_long, invalid;
  uint64_t first_invalid;  // Counted back from the text's end, so that 0 is none.
} CutTally;

// A text with room on both sides to finish the tokens that start in it.
typedef struct {
  const uint8_t *text, *kinds;
  int32_t bytes;
  WordTable table;
  int32_t *tokens;  // Room for one for each byte.
  CutTally *tally;
} Cut;

// An echo repeats a token that another batch has counted, for the windows that reach back to it.
// Two echoes make no pair.
enum { ECHO = 1 << 30, VOCABULARY_LIMIT = 1 << 28, WINDOW_LIMIT = 10000, PIECE_ROWS_LIMIT = 1 << 19 };

// Tokens of the vocabulary alone, with a DOCUMENT_END first and last, and where each word occurs in them.
typedef struct {
  int32_t *tokens;
  int32_t count, words;
  int32_t *starts;              // words + 1, into `positions`.
  int32_t *positions;           // In any order within a word.
  int left, right;              // How far a window reaches.
  const uint64_t *weights;      // By distance.
  struct Collector *collector;  // On the host, for the CPU's use.
} Occurrences;

// Rows `first` to `first + rows` of the co-occurrence matrix, in whole units.
typedef struct {
  int32_t first, rows;
  int64_t *offsets;  // rows + 1, from 0.
  int32_t *columns;  // Rising within a row.
  uint64_t *sums;
} RowSums;

typedef struct {
  // Cuts the text into tokens, numbers the words, and sets the tally. If the table has been asked for more
  // than its room afterwards, the tokens are not valid.
  void (*cut)(Device *device, const Cut *cut);
  // Adds each word among the tokens to the table's counts.
  void (*count_words)(Device *device, const WordTable *table, const int32_t *tokens, int64_t count);
  // Fills the table's empty slots from those of the table that it grew from.
  void (*rehash)(Device *device, const WordTable *table, const WordSlot *old, int64_t old_count);

  // Fills `starts` and `positions`.
  void (*locate)(Device *device, const Occurrences *occurrences);
  // The rows' words are at positions[begin] to positions[end]. The result has room for either all the cells
  // of these rows or all the places in these windows.
  void (*sum_rows)(Device *device, const Occurrences *occurrences, int32_t begin, int32_t end,
                   const RowSums *rows);
} TextKernels;

PORTABLE int32_t token_word(int32_t token) { return token & ~ECHO; }

// Runs the statement that follows for each `context` word, at `distance`, of the token at `position`.
// NOLINTBEGIN(bugprone-macro-parentheses): two of the arguments are names to declare.
#define FOR_EACH_CONTEXT(occurrences, position, context, distance)                                        \
  for (int side = -1, centre = (occurrences)->tokens[position]; side <= 1; side += 2)                     \
    for (int distance = 1, reach = side < 0 ? (occurrences)->left : (occurrences)->right, other, context; \
         distance <= reach && (other = (occurrences)->tokens[(position) + side * distance]) >= 0;         \
         distance++)                                                                                      \
      if (context = token_word(other), !(centre & other & ECHO))
// NOLINTEND(bugprone-macro-parentheses)
