// Shares the kept tokens among the ranks, and reads them as words of the vocabulary.
#pragma once

#include "text/kept.h"

// Tokens whose pairs have yet to be summed, in the rows from `first_row` on.
typedef struct {
  int64_t first_row;
  Extent tokens;
  int64_t stretch;  // That holds them.
} Task;

typedef struct {
  KeptTokens *kept;
  int width;  // Of the window.
  Task *all;  // This rank's.
  int64_t count;
  int64_t *tails;  // By stretch: the last `width` words.
  int32_t *places;
  int64_t placed_shelf;
  Arena memory, place_memory;
} Tasks;

// Collective. Takes those that the checkpoint has as "tasks", or else all the tokens.
Status tasks_open(Tasks *tasks, Comm *comm, KeptTokens *kept, int width);
void tasks_close(Tasks *tasks);

static inline int64_t task_tokens(const Task *task) {
  return (task->tokens.end - task->tokens.offset) / (int64_t)sizeof(int32_t);
}

// Reads `count` tokens from a byte offset of a shelf. `places` then turns them into words, by
// tokens_to_words.
Status tasks_read(Tasks *tasks, int64_t shelf, int64_t offset, int64_t count, int32_t *tokens);
// Closes up the gaps, and returns how many are left.
int64_t tokens_to_words(const int32_t *places, int32_t *tokens, int64_t count);

// The `width` words that come before the task in the corpus.
Status tasks_recall(Tasks *tasks, const Task *task, int32_t *words);
