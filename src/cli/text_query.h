// What the commands that read vectors share. Their work is seconds on one device, so rank 0 does all of it.
#pragma once

#include "cli/text.h"
#include "text/vectors/nearest.h"

typedef struct {
  Arguments common;
  int top;
  int64_t max_words;
  const char *stem, *questions;
  bool keep_case;
} QueryArguments;

#define QUERY(member) offsetof(QueryArguments, member)

extern const Option LOOKUP_OPTIONS[], TOP_OPTIONS[];

typedef struct {
  WordVectors vectors;
  Lookup lookup;
  bool knows_forms;  // The file says how its corpus was folded.
} Space;

static inline const QueryArguments *query_arguments(const Call *call) {
  return (const QueryArguments *)call->arguments;
}
static inline bool is_first(const Call *call) { return call->job->comm.rank == 0; }

// Reads the first operand.
Status query_open_space(Call *call, bool is_scored, Space *space);
// Collective, as is the next.
Status query_choose_device(Call *call, const Space *space, int64_t queries);
// Takes the other operands for queries of so many words each, and writes their lists.
Status query_list_nearest(Call *call, int terms, const char *header);
