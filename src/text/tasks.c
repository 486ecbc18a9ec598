#include "text/tasks.h"

#include <stdlib.h>

#include "io/checkpoint/records.h"

enum { TOKEN_BYTES = sizeof(int32_t) };

int64_t tokens_to_words(const int32_t *places, int32_t *tokens, int64_t count) {
  int64_t left = 0;
  for (int64_t i = 0; i < count; i++) {
    int32_t word = tokens[i] >= 0 ? places[tokens[i]] : tokens[i];
    tokens[left] = word;
    left += word != NO_WORD;
  }
  return left;
}

Status tasks_read(Tasks *tasks, int64_t shelf, int64_t offset, int64_t count, int32_t *tokens) {
  if (!tasks->places || tasks->placed_shelf != shelf) {
    arena_free(&tasks->place_memory);
    TRY(kept_get_places(tasks->kept, &tasks->place_memory, tasks->placed_shelf = shelf, &tasks->places));
  }
  return shelves_read(&tasks->kept->shelves, shelf, tokens, offset, count * TOKEN_BYTES);
}

// Fills the first `missing` words from their end with the last of the tokens, and lowers that number.
static Status read_back(Tasks *tasks, Extent extent, int32_t *words, int *missing) {
  int32_t tokens[1024];
  while (extent.end > extent.offset && *missing) {
    int64_t count = smaller((extent.end - extent.offset) / TOKEN_BYTES, LENGTH(tokens));
    TRY(tasks_read(tasks, extent.shelf, extent.end -= count * TOKEN_BYTES, count, tokens));
    for (int64_t left = tokens_to_words(tasks->places, tokens, count); left && *missing;)
      words[--*missing] = tokens[--left];
  }
  return NULL;
}

// A shelf of this run can be read only by its rank. NO_WORD stands for the words that a stretch lacks.
static Status share_tails(Tasks *tasks, Comm *comm, const Task *whole) {
  const KeptTokens *kept = tasks->kept;
  int32_t *tail = NEW(&tasks->memory, int32_t, tasks->width);
  tasks->tails = NEW(&tasks->memory, int64_t, kept->stretch_count * tasks->width);
  TRY(arena_status(&tasks->memory));
  for (const Task *task = whole; task < whole + kept->stretch_count; task++) {
    int64_t shelf = task->tokens.shelf;
    int missing = tasks->width;
    if (shelves_inherit(&kept->shelves, shelf) ? shelf / SHELF_KINDS % comm->size != comm->rank
                                               : !shelves_own(&kept->shelves, shelf))
      continue;
    TRY(read_back(tasks, task->tokens, tail, &missing));
    for (int i = 0; i < tasks->width; i++)
      tasks->tails[task->stretch * tasks->width + i] = i < missing ? NO_WORD : tail[i];
  }
  return comm_reduce_integers(comm, tasks->tails, kept->stretch_count * tasks->width, COMM_SUM);
}

Status tasks_recall(Tasks *tasks, const Task *task, int32_t *words) {
  Extent before = tasks->kept->stretches[task->stretch].tokens;
  int missing = tasks->width;
  before.end = task->tokens.offset;
  TRY(read_back(tasks, before, words, &missing));
  for (int64_t at = task->stretch * tasks->width - 1; at >= 0 && missing; at--)
    if (tasks->tails[at] != NO_WORD) words[--missing] = (int32_t)tasks->tails[at];
  while (missing) words[--missing] = DOCUMENT_END;
  return NULL;
}

// Tasks of one batch start at the same row, and each shelf is read in one go.
static int in_working_order(const void *first, const void *second) {
  const Task *a = first, *b = second;
  if (a->first_row != b->first_row) return a->first_row > b->first_row ? -1 : 1;
  if (a->tokens.shelf != b->tokens.shelf) return a->tokens.shelf < b->tokens.shelf ? -1 : 1;
  return (a->tokens.offset > b->tokens.offset) - (a->tokens.offset < b->tokens.offset);
}

static void add_task(Tasks *tasks, Task task) {
  Task *last = tasks->count ? &tasks->all[tasks->count - 1] : NULL;
  if (task.tokens.offset >= task.tokens.end) return;
  if (last && last->stretch == task.stretch && last->first_row == task.first_row &&
      last->tokens.end == task.tokens.offset)
    last->tokens.end = task.tokens.end;
  else
    tasks->all[tasks->count++] = task;
}

// A rank takes what it has read itself, and an equal share of what earlier runs have.
static void take_share(Tasks *tasks, const Comm *comm, const Task *given, int64_t count) {
  const Shelves *shelves = &tasks->kept->shelves;
  int64_t total = 0, at = 0;
  for (const Task *task = given; task < given + count; task++)
    if (shelves_inherit(shelves, task->tokens.shelf)) total += task_tokens(task);
  int64_t first = share_start(total, comm->size, comm->rank),
          end = share_start(total, comm->size, comm->rank + 1);
  for (const Task *task = given; task < given + count; task++) {
    if (shelves_own(shelves, task->tokens.shelf)) add_task(tasks, *task);
    if (!shelves_inherit(shelves, task->tokens.shelf)) continue;
    Task part = *task;
    part.tokens.offset += larger(0, first - at) * TOKEN_BYTES;
    at += task_tokens(task);
    part.tokens.end -= larger(0, at - end) * TOKEN_BYTES;
    add_task(tasks, part);
  }
}

Status tasks_open(Tasks *tasks, Comm *comm, KeptTokens *kept, int width) {
  const Source *source = shelves_saved(&kept->shelves, "tasks");
  *tasks = (Tasks){kept, .width = width};
  int64_t count = kept->stretch_count;
  Task *given = NEW(&tasks->memory, Task, count);
  TRY(arena_status(&tasks->memory));
  for (int64_t i = 0; i < count; i++) given[i] = (Task){0, kept->stretches[i].tokens, i};
  qsort(given, count, sizeof *given, in_working_order);
  TRY(share_tails(tasks, comm, given));
  if (source) TRY(records_recall(source, &tasks->memory, "tasks", &given, &count, sizeof *given));
  qsort(given, count, sizeof *given, in_working_order);
  tasks->all = NEW(&tasks->memory, Task, count);
  TRY(arena_status(&tasks->memory));
  take_share(tasks, comm, given, count);
  return NULL;
}

void tasks_close(Tasks *tasks) {
  arena_free(&tasks->memory);
  arena_free(&tasks->place_memory);
}
