// Turns finds into lines on the thread and the rank that found them, which leaves rank 0 only the writing.
#pragma once

#include "io/table.h"
#include "itemsets/walk.h"

typedef struct {
  // Says whether the find is wanted, and if it is, adds any cells that it has. NULL to leave the finds as
  // they are.
  bool (*print)(const void *context, Find *find, Line *line);
  const void *context;
  const char *path;  // The output's.
} Printer;

// One thread's.
typedef struct {
  _Alignas(64) Printer printer;
  Line *line;
  Words pieces;
  Status status;  // The first failure, which the owner takes.
} Press;

Status press_create(Arena *arena, Printer printer, Press *press);
void press_free(Press *press);

// Replaces the runs among the walker's pieces from `offset` on, and adds their finds to its tally.
void press_run(Press *press, Walker *walker, int64_t offset);
