// The transactions of one class, from which the search learns how often its pairs of columns occur.
#pragma once

#include "itemsets/database.h"
#include "itemsets/scratch.h"

typedef enum {
  VIEW_NONE,     // Nothing can be counted here.
  VIEW_BITMAPS,  // The class's transactions are the bits of `mask`.
  VIEW_LISTS,
  VIEW_COUNTED,  // A batch has counted children `first` to `end`, as in Request.
} ViewKind;

typedef struct {
  ViewKind kind;
  union {
    struct {
      int64_t words;
      Bitmap mask;
      const Bitmap *columns;
      const int32_t *pairs;  // Unless NULL, the pairs of the first `members` columns are counted already.
      int32_t members;
    };
    Lists lists;
    struct {
      const double *cells;
      int32_t first, end, reach;
    };
  };
} View;

// One thread's means to make views. They live in `scratch`, and are VIEW_NONE if that cannot afford them.
typedef struct {
  const Database *database;
  const BitKernels *bits;
  Scratch scratch;
  int32_t *marks;  // By column, and all 0 between calls.
} Viewer;

Status viewer_create(const Database *database, Viewer *viewer);

// Which columns below `reach`, other than `column`, occur with it at least `least` times?
typedef struct {
  int32_t column, count;  // The child, and how often it occurs.
  int32_t reach, least;
  bool only_covers;  // Of the guards it is enough to know whether one occurs `count` times.
} Question;

// Rising. Guards that were not counted have the count 0.
typedef struct {
  int32_t *columns, *counts;  // With room for `reach`.
  int32_t width;
} Answer;

void view_open(Viewer *viewer, const Node *node, View *view);
void view_count(Viewer *viewer, const View *view, const Question *question, Answer *answer);

// For guards that view_count has left uncounted.
bool view_has_frequent_guard(Viewer *viewer, const View *view, const Question *question);

// Adds what the database's room holds to the answer to a request, in next to no memory.
void view_add_pairs(Viewer *viewer, const Node *node, const Request *request, double *cells);

// The view of a child, with the columns that `kept` lists. The first `members` of them will be searched.
void view_narrow(Viewer *viewer, const View *view, const Question *question, const Answer *kept,
                 int32_t members, View *child);

// How many of the first `members` columns are known to occur all together at least `least` times. `counts`
// are theirs, and `total` is the class's.
int32_t view_frequent_run(Viewer *viewer, const View *view, const int32_t *counts, int32_t members,
                          int32_t total, int32_t least);
