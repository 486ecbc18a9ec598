// What a search looks for, and what it finds.
#pragma once

#include "core/status.h"
#include "itemsets/ratio.h"

typedef enum { GOAL_ALL, GOAL_CLOSED, GOAL_MAXIMAL, GOAL_RULES } GoalKind;

typedef struct {
  GoalKind kind;
  bool only_counts;  // Nothing is listed, so the order of the search is free.
  int32_t least;     // The lowest count that is frequent.
  int32_t min_size, max_size;
  // For rules.
  Ratio confidence;
  int32_t max_consequent;
  const bool *consequents;  // By item: a consequent needs one of these. NULL for any.
} Goal;

// Whether an item that all of an itemset's transactions have is taken along, instead of being searched.
static inline bool goal_absorbs(const Goal *goal) {
  return goal->kind != GOAL_RULES && (goal->kind != GOAL_ALL || goal->only_counts);
}

// An itemset, or a rule whose antecedent is the first of its items. Item numbers rise within each part.
typedef struct {
  int32_t size, count;
  int32_t antecedent_size, antecedent_count, consequent_count;
  int32_t items[];
} Find;

static inline int64_t find_words(int32_t size) { return (int64_t)(sizeof(Find) / sizeof(int32_t)) + size; }

// Finds that have become lines of a table travel as one Find, whose items are the text. Its `count` is the
// text's bytes, its `antecedent_count` the number of finds, and its `antecedent_size` this.
enum { PRINTED = -1 };
static inline int32_t finds_in(const Find *find) {
  return find->antecedent_size == PRINTED ? find->antecedent_count : 1;
}

// Takes finds, which it may change but not keep.
typedef struct {
  Status (*take)(void *context, Find **finds, int64_t count);
  void *context;
} Sink;
